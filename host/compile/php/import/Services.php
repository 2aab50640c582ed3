<?php

declare(strict_types=1);

namespace Tenon\Import;

/** Lists what a person must set up: variables, MCP servers, knowledge bases, and what has no counterpart. */
final class Services
{
    private const NOT_IMPORTED = [
        'mcp_endpoints' => ['MCP endpoint', 'list what it offers under [mcp_server] in tenon.toml'],
        'eval_suites' => ['evaluation suite', 'write it as evals/NAME.yaml, for `tenon eval`'],
        'skill_definitions' => ['skill', "put its text in the agent's `instructions`, or in a knowledge base"],
    ];

    public function __construct(
        private Application $application,
        private Tables $tables,
        private Definitions $definitions,
        private Plan $plan,
    ) {
    }

    public function note(): void
    {
        $this->variables();
        $this->mcpServers();
        $this->knowledgeBases();
        foreach (self::NOT_IMPORTED as $table => [$noun, $help]) {
            foreach ($this->tables->rows($table) as $row) {
                $this->plan->note($row->file, "the $noun `$row->slug` was not imported", $help);
            }
        }
        $toolkits = array_diff_key($this->definitions->named('toolkit'), ['calculator' => 0, 'calendar' => 0]);
        foreach ($toolkits as $key => $file) {
            $this->plan->note(
                $file,
                "the toolkit `$key` was not imported",
                "name each of its tools in place of `toolkit:$key`",
            );
        }
    }

    private function variables(): void
    {
        $files = array_diff_key($this->definitions->named('var'), $this->definitions->named('withheld'));
        $types = array_column($this->tables->rows('variables'), 'type', 'slug');
        foreach ($files + array_column($this->tables->rows('variables'), 'file', 'slug') as $name => $file) {
            $option = ($types[$name] ?? null) === 'generic' ? ' --generic' : '';
            $this->plan->note(
                $file,
                "the value of the variable $name stays in Studio",
                "store it with `tenon var set $name$option`",
            );
        }
        foreach ($this->definitions->named('env') as $name => $file) {
            $this->plan->note(
                $file,
                "this reads the environment variable $name",
                'set it where Tenon runs, since Tenon reads no .env file',
            );
        }
    }

    private function mcpServers(): void
    {
        // Studio's published settings have example servers, so one from there counts only if it is used.
        $used = $this->definitions->named('mcp', 'mcp_server', 'mcp_server_slug');
        $servers = [];
        foreach (array_intersect_key($this->application->config('mcp_servers'), $used) as $slug => $server) {
            $servers[$slug] = ['file' => Application::CONFIG] + (array) self::withReferences($server);
        }
        foreach ($this->tables->rows('mcp_servers') as $row) {
            $servers[$row->slug] = json_decode(json_encode($row), true);
        }
        foreach ($servers as $slug => $server) {
            $isProgram = ($server['transport'] ?? 'stdio') === 'stdio';
            $fields = [
                ...$isProgram ? ['command', 'args', 'env'] : ['url', 'token_env', 'headers'],
                'only_tools',
                'exclude_tools',
            ];
            $keys = array_intersect_key($server, array_flip($fields));
            if (is_string($keys['only_tools'] ?? null)) {
                $keys['only_tools'] = preg_split('/\s*,\s*/', trim($keys['only_tools']), flags: PREG_SPLIT_NO_EMPTY);
            }
            $previous = '';
            array_walk_recursive($keys, function (mixed &$value, int|string $name) use ($slug, &$previous): void {
                // An argument is named by the option before it.
                [$name, $previous] = [
                    is_int($name) ? $previous : $name,
                    is_string($value) && preg_match('/^--?[\w-]+$/', $value) ? $value : '',
                ];
                $isVariable = $name === 'token_env' && preg_match('/^[A-Z][A-Z0-9_]*$/', "$value");
                if (
                    !$isVariable
                    && !in_array($name, ['', '-y', 'url', 'command', 'only_tools'], true)
                    && Secrets::isInHeader(strtr($name, '_', '-'), $value)
                ) {
                    $value = '{{var.' . Secrets::variable("$slug", $name) . '}}';
                } elseif (is_string($value)) {
                    Secrets::withhold($value);
                    $value = preg_replace('/^--?[\w-]*' . Secrets::NAME . '=\K[^{]+$/i', Secrets::PLACEHOLDER, $value);
                }
            });
            $keys['enabled'] = $server['enabled'] ?? true ? null : false;
            $help = 'review this, store any key that it names with `tenon var set`, and put it in tenon.toml';
            $message =
                "the MCP server `$slug` is not set up" . ($isProgram ? ', and would run outside the sandbox' : '');
            $this->plan->note($server['file'], $message, $help, Plan::table('mcp', "$slug", $keys));
        }
    }

    /** A setting with `{{env.NAME}}` for each `env('NAME')`, and a word to replace for any other expression. */
    private static function withReferences(mixed $value): mixed
    {
        return match (true) {
            is_array($value) => array_map(self::withReferences(...), $value),
            !($value instanceof Expression) => $value,
            $value->name === 'env' && is_string($value->arguments[0] ?? null) => "{{env.{$value->arguments[0]}}}",
            default => 'FILL_IN',
        };
    }

    private function knowledgeBases(): void
    {
        foreach ($this->tables->rows('knowledge_bases') as $row) {
            $name = $this->plan->name('knowledge', $row->slug);
            $defaults = Tables::pick((object) ($row->retrieval_defaults ?? []), 'top_k');
            $settings = Plan::table('knowledge', $name, [
                'aliases' => isset($row->id) ? [$row->id] : [],
                ...array_map(intval(...), array_filter($defaults, is_numeric(...))),
            ]);
            $this->plan->set($settings);
            $help = "copy them into knowledge/$name/, and keep this in tenon.toml";
            $this->plan->note(
                $row->file,
                "the documents of the knowledge base `$name` stay in Studio",
                $help,
                $settings,
            );
        }
    }
}
