<?php

declare(strict_types=1);

namespace Tenon;

/** The state of the run, by path: keys and list positions joined by dots, as in `lead.tags.0`. */
class State
{
    /** A copy of the value at `$path`. The empty path gives all that the guest may read. */
    public function get(string $path = '', mixed $default = null): mixed
    {
        $json = Native\state_get($path);
        return $json === null ? $default : Json::decode($json);
    }

    /** Whether there is a value at `$path`, if only null. */
    public function has(string $path): bool
    {
        return Native\state_get($path) !== null;
    }

    /** Writes a value, creating the objects on the way to it. It applies only if the node succeeds. */
    public function set(string $path, mixed $value): void
    {
        Native\state_set($path, Json::encode($value));
    }

    /** @return array<string, mixed> */
    public function all(): array
    {
        return $this->get('', []);
    }
}
