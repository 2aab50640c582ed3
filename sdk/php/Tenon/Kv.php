<?php

declare(strict_types=1);

namespace Tenon;

use Tenon\Internal\Absent;

/**
 * Data that outlives the run, private to this tool, node type or plugin. A write takes effect at
 * once, and stays even if the call then fails.
 */
final class Kv
{
    /** Stands for no value in `swap`, since null is a value. */
    public const ABSENT = Absent::Value;

    private const KEYS_A_PAGE = 1000;

    public static function get(string $key, mixed $default = null): mixed
    {
        $json = Native\kv_get($key);
        return $json === null ? $default : Json::decode($json);
    }

    public static function has(string $key): bool
    {
        return Native\kv_get($key) !== null;
    }

    public static function set(string $key, mixed $value): void
    {
        Native\kv_set($key, self::encode($value));
    }

    public static function delete(string $key): void
    {
        Native\kv_set($key, null);
    }

    /** Stores `$value` only if `$key` now holds `$expected`, and returns whether it did. */
    public static function swap(string $key, mixed $expected, mixed $value): bool
    {
        return Native\kv_swap($key, self::encode($expected), self::encode($value));
    }

    /** Stores and returns `$change($value)`. If another run writes in between, `$change` is called again. */
    public static function update(string $key, callable $change, mixed $default = null): mixed
    {
        do {
            $json = Native\kv_get($key);
            $value = $change($json === null ? $default : Json::decode($json));
        } while (!Native\kv_swap($key, $json, self::encode($value)));
        return $value;
    }

    /** @return list<string> The keys that begin with `$prefix`, in order. */
    public static function keys(string $prefix = ''): array
    {
        $found = [];
        do {
            $page = Native\kv_keys($prefix, $found ? end($found) : null);
            array_push($found, ...$page);
        } while (count($page) === self::KEYS_A_PAGE);
        return $found;
    }

    private static function encode(mixed $value): ?string
    {
        return $value === self::ABSENT ? null : Json::encode($value);
    }
}
