<?php

declare(strict_types=1);

namespace Tenon\Import;

use stdClass;

/** Writes definitions without their secrets, and records what they refer to. */
final class Definitions
{
    /** @var array<string, array<string, string>> For each field that names something, the names and a file that has each. */
    private array $references = [];
    /** @var array<string, list<string>> The handles that edges leave by, for each node type. */
    public array $handles = [];

    public function __construct(private Application $application, private Plan $plan)
    {
    }

    /**
     * @param ?string $original A file that has exactly this definition, and is copied unless it holds a secret.
     * @return string The path in the project.
     */
    public function add(string $folder, string $name, array|stdClass $definition, ?string $original = null): string
    {
        $name = $this->plan->name($folder, $name);
        $path = "$folder/$name.json";
        $definition = json_decode(
            json_encode(
                $definition,
                JSON_PRESERVE_ZERO_FRACTION | JSON_INVALID_UTF8_SUBSTITUTE | JSON_PARTIAL_OUTPUT_ON_ERROR,
            ),
        );
        $before = serialize($definition);
        $this->visit($definition, '', $path, $name);
        $original !== null && serialize($definition) === $before
            ? $this->plan->write($path, $this->application->files[$original])
            : $this->plan->writeJson($path, $definition);
        $this->recordHandles($definition->graph ?? $definition);
        return $path;
    }

    /** Like {@see add()}, for a definition from the database. */
    public function addRow(string $folder, stdClass $row, array $definition): string
    {
        $path = $this->add($folder, $row->slug, $definition);
        if (isset($row->tenant_id)) {
            $message = "this belonged to the tenant `$row->tenant_id`, and is now the project's";
            $this->plan->note(
                $path,
                $message,
                'to keep it private to that tenant, submit it with their token and delete this file',
            );
        }
        return $path;
    }

    /** @return array<string, string> What these fields name, each with a file that names it. */
    public function named(string ...$fields): array
    {
        return array_replace([], ...array_map(fn (string $field): array => $this->references[$field] ?? [], $fields));
    }

    private function visit(mixed &$value, string $field, string $path, string $name): void
    {
        if (is_string($value)) {
            if ($field === 'api_key' && Secrets::isLiteral($value)) {
                $value = 'var:' . $this->variable($path, '`api_key`', $name, 'api_key');
            } elseif (Secrets::withhold($value) || self::withholdNamed($field, $value)) {
                $help =
                    'put the key in the `headers`, `query` or `path` of a grant, which Tenon adds as a request leaves';
                $this->plan->note($path, "`$field` held a key, which is now " . Secrets::PLACEHOLDER, $help);
            }
            $this->record($field, $value, $path);
        } elseif (is_array($value) || $value instanceof stdClass) {
            foreach ($value as $key => &$member) {
                if ($field === 'headers' && Secrets::isInHeader("$key", $member)) {
                    $scheme = preg_match('/^(Bearer|Basic|Token) /', $member, $match) ? $match[0] : '';
                    $member = $scheme . '{{var.' . $this->variable($path, "the header $key", $name, "$key") . '}}';
                } else {
                    $this->visit($member, is_array($value) ? $field : "$key", $path, $name);
                }
            }
        }
    }

    private static function withholdNamed(string $field, string &$value): bool
    {
        $isSecret =
            preg_match('/' . Secrets::NAME . '$/i', $field)
            && Secrets::isLiteral($value)
            && !preg_match('/^\$|\s/', $value);
        $value = $isSecret ? Secrets::PLACEHOLDER : $value;
        return $isSecret;
    }

    /** Names a variable to hold a key that was written out. Each key gets its own. */
    private function variable(string $path, string $place, string ...$words): string
    {
        $variable = strtr($this->plan->name('variables', Secrets::variable(...$words)), '-', '_');
        $this->references['withheld'][$variable] = $path;
        $this->plan->note(
            $path,
            "$place held a key, and now names the variable $variable",
            "store the key with `tenon var set $variable`",
        );
        return $variable;
    }

    private function record(string $field, string $value, string $path): void
    {
        if (in_array($field, ['hook_class', 'output_class', 'mcp_server', 'mcp_server_slug'], true)) {
            $this->references[$field][ltrim($value, '\\')] ??= $path;
        }
        preg_match_all(
            '/(?|^(var|env|mcp|toolkit):([\w-]+)|\{\{\s*(var|env)\.(\w+))/',
            $value,
            $matches,
            PREG_SET_ORDER,
        );
        foreach ($matches as [, $kind, $name]) {
            $this->references[$kind][$name] ??= $path;
        }
    }

    private function recordHandles(mixed $graph): void
    {
        $types = [];
        foreach ((array) ($graph->nodes ?? []) as $node) {
            $types[json_encode($node->id ?? null)] = $node->type ?? null;
        }
        foreach ((array) ($graph->edges ?? []) as $edge) {
            [$type, $handle] = [$types[json_encode($edge->source ?? '')] ?? null, $edge->sourceHandle ?? 'default'];
            if (is_string($type) && is_string($handle) && $handle !== '') {
                $this->handles[$type][] = $handle;
            }
        }
    }
}
