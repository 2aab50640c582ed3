<?php

declare(strict_types=1);

namespace Tenon\Import;

use stdClass;

/** Plans the project for a Studio application. It reads the application's PHP as text, and runs none of it. */
final class Studio
{
    private const AGENT_COLUMNS = [
        'name',
        'description',
        'provider',
        'model',
        'api_key',
        'instructions',
        'tools',
        'memory_config',
        'metadata',
        'tool_max_runs',
    ];

    private Plan $plan;
    private Application $application;
    private Tables $tables;
    private Definitions $definitions;

    /** @param array<string, string> $files The application's PHP and JSON, by path. */
    public function __construct(array $files)
    {
        $this->plan = new Plan();
        $this->application = new Application($files, $this->plan);
        $this->tables = new Tables($this->application, $this->plan);
        $this->definitions = new Definitions($this->application, $this->plan);
    }

    /** @param list<string> $builtInTypes */
    public function plan(array $builtInTypes): Plan
    {
        $this->workflows();
        $this->agents();
        (new Guests($this->application, $this->definitions, $this->plan))->import($this->storedTools(), $builtInTypes);
        (new Services($this->application, $this->tables, $this->definitions, $this->plan))->note();
        if ($this->tables->isEmpty() && isset($this->application->files['composer.json'])) {
            $help = 'write its tables into studio-export/, as docs/from-studio.md shows, and import again';
            $this->plan->note(
                'studio-export',
                "Studio's database holds what was never exported, and the ids by which workflows name agents and tools",
                $help,
            );
        }
        return $this->plan;
    }

    /** A class's short name in lower case, without a suffix that says its kind. */
    public static function slug(PhpFile $file, string $suffix, string $separator): string
    {
        $name = preg_replace("/(?<=.)$suffix$/", '', PhpFile::shortName($file->class));
        return strtolower(preg_replace('/(?<=[a-z0-9])(?=[A-Z])/', $separator, $name));
    }

    private function workflows(): void
    {
        $classes = array_filter(
            array_map(
                $this->workflowClass(...),
                array_column(
                    $this->application->descendants(
                        '/^NeuronAI\\\\Workflow\\\\Workflow$|\\\\Contracts\\\\StudioWorkflow$/',
                    ),
                    null,
                    'class',
                ),
            ),
        );
        $files = array_filter(
            $this->application->json,
            fn (mixed $json): bool => is_array($json->graph->nodes ?? ($json->nodes ?? null))
                && isset(($json->graph ?? $json)->edges),
        );
        foreach ($this->tables->rows('workflow_definitions') as $row) {
            $definition = [
                'aliases' => Tables::aliases($row),
                'meta' => (object) Tables::pick($row, 'name', 'description'),
                'graph' => $row->graph ?? null,
            ];
            $link = $row->class_path ?? '';
            $file =
                array_values(
                    array_filter(array_keys($files), fn (string $path): bool => str_ends_with($link, "/$path")),
                )[0] ?? null;
            $class = isset($classes[$link]) ? $link : self::exportOf($row, 'Workflow', $classes);
            $other = $classes[$class ?? '']['graph'] ?? ($files[$file ?? '']->graph ?? ($files[$file ?? ''] ?? null));
            // A row that is linked to code only mirrors that code. Otherwise the code is an export of the row.
            if ($other !== null && ($row->source ?? null) === 'code') {
                $definition['graph'] = $other;
            }
            array_push($definition['aliases'], ...$class === null ? [] : ["class:$class"]);
            $path = $this->definitions->addRow('workflows', $row, $definition);
            if (
                $other !== null
                && json_decode(json_encode($other), true) != json_decode(json_encode($definition['graph']), true)
            ) {
                $this->noteDifference($path, $class ?? $file);
            }
            unset($classes[$class ?? ''], $files[$file ?? '']);
        }
        foreach ($files as $path => $json) {
            $this->definitions->add('workflows', pathinfo($path, PATHINFO_FILENAME), $json, $path);
        }
        foreach ($classes as $class => $definition) {
            $name = self::slug($this->application->fileOf($class), 'Workflow', '-');
            $this->definitions->add('workflows', $name, ['aliases' => ["class:$class"], ...$definition]);
        }
    }

    /** @return ?array{meta: object, graph: array<mixed>} */
    private function workflowClass(PhpFile $file): ?array
    {
        $attribute = $this->application->reader($file)->calls('StudioGraph')[0] ?? null;
        $meta = $attribute ?? $this->application->returnedBy($file, 'studioMeta');
        $graph = $attribute['graph'] ?? $this->application->returnedBy($file, 'studioGraph');
        if (!is_array($graph) || !Expression::isLiteral($graph)) {
            $help =
                "save its graph as JSON in the application's workflows/ and import again, or draw it in `tenon studio`";
            $this->plan->note(
                $file->path,
                'this workflow was not imported, because its class does not spell out a graph',
                $help,
            );
            return null;
        }
        $meta = array_intersect_key(is_array($meta) ? $meta : [], ['name' => 0, 'description' => 0]);
        return ['meta' => (object) array_filter($meta, is_string(...)), 'graph' => $graph];
    }

    private function agents(): void
    {
        $classes = array_column(
            $this->application->descendants('/^NeuronAI\\\\(Agent\\\\Agent|Agent|RAG\\\\RAG)$/'),
            null,
            'class',
        );
        foreach ($this->tables->rows('agent_definitions') as $row) {
            $class = self::exportOf($row, 'Agent', $classes);
            $isOwn = fn (stdClass $binding): bool => isset($row->id)
                && ($binding->agent_definition_id ?? null) == $row->id;
            $bindings = array_map(
                fn (stdClass $binding): array => Tables::pick(
                    $binding,
                    'mcp_server_slug',
                    'only_tools',
                    'exclude_tools',
                ),
                array_values(array_filter($this->tables->rows('agent_mcp_server'), $isOwn)),
            );
            $path = $this->definitions->addRow('agents', $row, [
                'aliases' => [...Tables::aliases($row), ...$class === null ? [] : ["class:$class"]],
                ...Tables::pick($row, ...self::AGENT_COLUMNS),
                ...array_map(boolval(...), Tables::pick($row, 'require_tool_approval', 'parallel_tool_calls')),
                ...array_filter(['mcp_bindings' => $bindings]),
            ]);
            if (!empty($row->skills)) {
                $this->plan->note(
                    $path,
                    "this agent's skills were not imported",
                    'put their text in `instructions`, or in a knowledge base',
                );
            }
            if (!empty($row->routing_config)) {
                $this->plan->note(
                    $path,
                    "this agent's `routing_config` was not imported",
                    'choose among agents in a workflow, with an `intent_classifier` node',
                );
            }
            if ($class !== null) {
                // Studio's export leaves a backslash before each double quote.
                $exported = (new AgentClass($classes[$class], $this->application))->definition['instructions'] ?? '';
                if (str_replace('\\"', '"', $exported) !== ($row->instructions ?? '')) {
                    $this->noteDifference($path, $class);
                }
                unset($classes[$class]);
            }
        }
        foreach ($this->application->json as $path => $json) {
            if (isset($json->meta) && ($json->definition ?? null) instanceof stdClass) {
                $this->definitions->add('agents', pathinfo($path, PATHINFO_FILENAME), $json, $path);
            }
        }
        foreach ($classes as $class => $file) {
            $agent = new AgentClass($file, $this->application);
            $path = $this->definitions->add('agents', self::slug($file, 'Agent', '-'), [
                'aliases' => ["class:$class"],
                ...$agent->definition,
            ]);
            if ($agent->omitted !== []) {
                $this->plan->note(
                    $path,
                    "this lacks parts of $file->path: " . implode(', ', $agent->omitted),
                    'add what the agent needs of them as fields',
                );
            }
        }
    }

    /** @return list<array{stdClass, ?string}> */
    private function storedTools(): array
    {
        $tools = array_map(fn (stdClass $row): array => [$row, null], $this->tables->rows('tool_definitions'));
        foreach ($this->application->json as $path => $json) {
            if (
                in_array($json->type ?? null, ['builder', 'codegen', 'webhook', 'rag'], true)
                && isset($json->config)
                && is_scalar($json->id ?? '')
            ) {
                $tools[] = [(object) (['slug' => pathinfo($path, PATHINFO_FILENAME)] + (array) $json), $path];
            }
        }
        return $tools;
    }

    /**
     * The class that Studio would have named its export of a row.
     *
     * @param array<string, mixed> $classes
     */
    private static function exportOf(stdClass $row, string $suffix, array $classes): ?string
    {
        $name = '\\' . str_replace(['-', '_', ' '], '', ucwords($row->slug, '-_ ')) . $suffix;
        return array_values(
            array_filter(array_keys($classes), fn (string $class): bool => str_ends_with($class, $name)),
        )[0] ?? null;
    }

    private function noteDifference(string $path, string $export): void
    {
        $this->plan->note(
            $path,
            "this is from the database, and its export $export differs",
            'if the export is the newer one, carry its changes over',
        );
    }
}
