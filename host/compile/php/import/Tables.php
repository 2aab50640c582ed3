<?php

declare(strict_types=1);

namespace Tenon\Import;

use stdClass;

/** The rows of Studio's database, from files that are named after their tables. */
final class Tables
{
    private const NAMES =
        'agent_definitions|workflow_definitions|tool_definitions|agent_mcp_server|mcp_servers'
        . '|mcp_endpoints|knowledge_bases|variables|eval_suites|skill_definitions';
    /** A plain dump has these columns as text. */
    private const JSON_COLUMNS = [
        'graph',
        'tools',
        'skills',
        'routing_config',
        'memory_config',
        'metadata',
        'input_schema',
        'config',
        'args',
        'headers',
        'env',
        'exclude_tools',
        'retrieval_defaults',
    ];

    /** @var array<string, list<stdClass>> Each row also has `file`, which is where it came from. */
    private array $rows = [];

    public function __construct(Application $application, Plan $plan)
    {
        foreach ($application->json as $path => $rows) {
            if (($table = self::nameOf($path)) === null) {
                continue;
            }
            if (!is_array($rows) || array_filter($rows, fn (mixed $row): bool => !($row instanceof stdClass))) {
                $plan->note(
                    $path,
                    'this file is not a list of rows',
                    'write the table as a JSON array of objects, and import again',
                );
                continue;
            }
            $this->rows[$table] ??= [];
            foreach ($rows as $index => $row) {
                try {
                    $this->rows[$table][] = self::decode($row, $path);
                } catch (\JsonException $error) {
                    $plan->note(
                        $path,
                        'row ' . ($index + 1) . " was not imported: {$error->getMessage()}",
                        'correct it, and import again',
                    );
                }
            }
        }
    }

    /** The table whose rows a file holds. */
    public static function nameOf(string $path): ?string
    {
        return preg_match('~(?:^|studio-export/\w*?|neuronai_studio_)(' . self::NAMES . ')\.json$~', $path, $match)
            ? $match[1]
            : null;
    }

    public function isEmpty(): bool
    {
        return $this->rows === [];
    }

    /** @return list<stdClass> */
    public function rows(string $table): array
    {
        return $this->rows[$table] ?? [];
    }

    /** @return array<string, mixed> Those of the columns that have a value. */
    public static function pick(stdClass $row, string ...$columns): array
    {
        $picked = array_intersect_key((array) $row, array_flip($columns));
        return array_filter($picked, fn (mixed $value): bool => !in_array($value, [null, '', []], true));
    }

    /** @return list<string> */
    public static function aliases(?stdClass $row): array
    {
        return isset($row->id) ? ["db:$row->id"] : [];
    }

    private static function decode(stdClass $row, string $path): stdClass
    {
        foreach ($row as $column => $value) {
            if (in_array($column, self::JSON_COLUMNS, true) && is_string($value)) {
                $row->$column = json_decode($value ?: 'null');
                json_last_error() === JSON_ERROR_NONE || throw new \JsonException("`$column` is not valid JSON");
            } elseif (in_array($column, ['id', 'slug', 'name', 'class_path', 'tenant_id'], true) && $value !== null) {
                $row->$column = is_scalar($value) ? "$value" : throw new \JsonException("`$column` is not text");
            }
        }
        $row->slug ??= $row->name ?? ($row->id ?? '');
        $row->file = $path;
        return $row;
    }
}
