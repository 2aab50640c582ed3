<?php

declare(strict_types=1);

namespace Tenon;

/**
 * The circumstances of this call, and the state as a tool may read it.
 *
 * @property-read string $runId
 * @property-read string $nodeId
 * @property-read int $attempt
 * @property-read string $idempotencyKey The same for every attempt at one step.
 * @property-read ?string $locale
 */
class Context
{
    private const FIELDS = [
        'runId' => 'run_id',
        'nodeId' => 'node_id',
        'attempt' => 'attempt',
        'idempotencyKey' => 'idempotency_key',
        'locale' => 'locale',
    ];

    public function get(string $path = '', mixed $default = null): mixed
    {
        return (new State())->get($path, $default);
    }

    public function has(string $path): bool
    {
        return (new State())->has($path);
    }

    /** @return array<string, mixed> */
    public function all(): array
    {
        return (new State())->all();
    }

    /** The names that other languages use, such as `run_id`, work too. */
    public function __get(string $name): mixed
    {
        if (!$this->__isset($name)) {
            $known = implode(', ', array_keys(self::FIELDS));
            throw new Error("the context has no `$name`; it has $known, and get(\$path) reads the state");
        }
        return Json::decode(Native\info())[self::FIELDS[$name] ?? $name] ?? null;
    }

    public function __isset(string $name): bool
    {
        return isset(self::FIELDS[$name]) || in_array($name, self::FIELDS, true);
    }
}
