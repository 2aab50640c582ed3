<?php

declare(strict_types=1);

namespace Tenon;

use Tenon\Internal\DocComment;
use Tenon\Internal\Shape;

/** All that one component offers. A plugin's `plugin.php` returns it. */
final class Plugin
{
    /** @var array<'tools'|'nodes', array<string, array{\Closure, Shape, array<string, mixed>}>> */
    private array $offers = ['tools' => [], 'nodes' => []];

    /** @param array<string, mixed> $needs Has the shape of a definition's, and asks without granting. */
    public function __construct(
        public readonly string $name,
        public readonly string $version = '0.1.0',
        public readonly string $description = '',
        public readonly array $needs = [],
    ) {
    }

    /**
     * Makes a function a tool. Its parameters are the input, and its doc comment is what models read.
     *
     * @param bool $idempotent Whether sending its requests twice does no more than sending them once.
     * @param bool $requireApproval Whether each call waits for a person.
     * @param ?array<string, mixed> $outputSchema The JSON Schema of its result.
     */
    public function tool(
        string $name,
        callable $function,
        ?string $description = null,
        bool $idempotent = false,
        bool $requireApproval = false,
        ?array $outputSchema = null,
    ): self {
        $fields = ['idempotent' => $idempotent, 'require_approval' => $requireApproval];
        $fields['output_schema'] = $outputSchema ?: null;
        return $this->add('tools', $name, $function(...), $description, $fields);
    }

    /**
     * Makes a function a node type. Its parameters are the node's `data`, and it returns a handle,
     * or null for `default`.
     *
     * @param ?list<string> $handles By default, the cases of the enum that the function returns.
     * @param bool $toolable Whether an agent may use the node as a tool.
     * @param ?array<string, mixed> $toolExposure How it then looks: `slug`, `description` and `parameters`.
     */
    public function node(
        string $name,
        callable $function,
        ?string $description = null,
        ?string $label = null,
        string $icon = 'puzzle',
        string $category = 'custom',
        ?array $handles = null,
        bool $toolable = false,
        ?array $toolExposure = null,
        bool $idempotent = false,
        bool $requireApproval = false,
    ): self {
        return $this->add('nodes', $name, $function(...), $description, [
            'label' => $label ?? ucfirst(strtr($name, '_', ' ')),
            'icon' => $icon,
            'category' => $category,
            'handles' => $handles ?? self::handles($name, new \ReflectionFunction($function(...))),
            'toolable' => $toolable,
            'tool_exposure' => $toolExposure ?: null,
            'idempotent' => $idempotent,
            'require_approval' => $requireApproval,
        ]);
    }

    /** @return array<string, mixed> What the plugin says of itself, schemas included. */
    public function manifest(): array
    {
        return [
            'name' => $this->name,
            'version' => $this->version,
            'description' => $this->description,
            'needs' => (object) $this->needs,
            'tools' => array_column($this->offers['tools'], 2),
            'nodes' => array_column($this->offers['nodes'], 2),
        ];
    }

    /**
     * @internal
     * @param 'tools'|'nodes' $kind
     */
    public function call(string $kind, string $name, array $input): mixed
    {
        [$function, $shape] = $this->offers[$kind][$name] ?? throw new InvalidInput("this plugin has no `$name`");
        return $function(...$shape->read($input));
    }

    private function add(string $kind, string $name, \Closure $function, ?string $description, array $fields): self
    {
        if (isset($this->offers[$kind][$name])) {
            throw new \ValueError("`$name` is defined twice; give one of them another name");
        }
        $reflection = new \ReflectionFunction($function);
        $shape = Shape::ofParameters($reflection);
        $this->offers[$kind][$name] = [$function, $shape, [
            'name' => $name,
            'description' => $description ?? (new DocComment($reflection->getDocComment()))->description,
            $kind === 'tools' ? 'input_schema' : 'config_schema' => $shape->schema,
            ...$fields,
        ]];
        return $this;
    }

    /** @return list<string> */
    private static function handles(string $name, \ReflectionFunction $function): array
    {
        $handles = [];
        foreach (explode('|', str_replace('?', 'null|', (string) ($function->getReturnType() ?? 'void'))) as $type) {
            array_push($handles, ...match (true) {
                $type === 'void', $type === 'null' => ['default'],
                $type === 'bool' => ['true', 'false'],
                enum_exists($type) => array_map(fn ($case) => (string) ($case->value ?? $case->name), $type::cases()),
                default => throw new \TypeError("`$name` must return void, a bool or an enum, or list its `handles`"),
            });
        }
        return array_values(array_unique($handles));
    }
}
