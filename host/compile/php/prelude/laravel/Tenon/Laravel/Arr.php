<?php

namespace Tenon\Laravel;

/** Stands in for the simple part of `Illuminate\Support\Arr`. */
class Arr
{
    public static function accessible(mixed $value): bool
    {
        return is_array($value) || $value instanceof \ArrayAccess;
    }

    public static function exists(array|\ArrayAccess $array, string|int $key): bool
    {
        return is_array($array) ? array_key_exists($key, $array) : $array->offsetExists($key);
    }

    /** A key that has dots is tried as it stands, and then as a path. */
    public static function get(mixed $array, string|int|null $key, mixed $default = null): mixed
    {
        if (self::accessible($array) && ($key === null || self::exists($array, $key))) {
            return $key === null ? $array : $array[$key];
        }
        foreach (explode('.', (string) $key) as $step) {
            if (!self::accessible($array) || !self::exists($array, $step)) {
                return Helpers::value($default);
            }
            $array = $array[$step];
        }
        return $array;
    }

    public static function has(mixed $array, string|int|array $keys): bool
    {
        $absent = new \stdClass();
        $found = array_map(fn (string|int $key) => self::get($array, $key, $absent), (array) $keys);
        return $found !== [] && !in_array($absent, $found, true);
    }

    public static function hasAny(mixed $array, string|int|array $keys): bool
    {
        return array_filter((array) $keys, fn (string|int $key) => self::has($array, $key)) !== [];
    }

    public static function set(array &$array, string|int $key, mixed $value): array
    {
        $place = &$array;
        foreach (explode('.', (string) $key) as $step) {
            $place = is_array($place) ? $place : [];
            $place = &$place[$step];
        }
        $place = $value;
        unset($place);
        return $array;
    }

    public static function add(array $array, string|int $key, mixed $value): array
    {
        return self::get($array, $key) === null ? self::set($array, $key, $value) : $array;
    }

    public static function forget(array &$array, string|int|array $keys): void
    {
        foreach ((array) $keys as $key) {
            [$first, $rest] = explode('.', (string) $key, 2) + [1 => null];
            if (array_key_exists($key, $array)) {
                unset($array[$key]);
            } elseif ($rest !== null && is_array($array[$first] ?? null)) {
                self::forget($array[$first], $rest);
            }
        }
    }

    public static function pull(array &$array, string|int $key, mixed $default = null): mixed
    {
        $value = self::get($array, $key, $default);
        self::forget($array, $key);
        return $value;
    }

    public static function only(array $array, string|int|array $keys): array
    {
        return array_intersect_key($array, array_flip((array) $keys));
    }

    public static function except(array $array, string|int|array $keys): array
    {
        self::forget($array, $keys);
        return $array;
    }

    public static function first(iterable $array, ?callable $callback = null, mixed $default = null): mixed
    {
        foreach ($array as $key => $value) {
            if ($callback === null || $callback($value, $key)) {
                return $value;
            }
        }
        return Helpers::value($default);
    }

    public static function last(array $array, ?callable $callback = null, mixed $default = null): mixed
    {
        return self::first(array_reverse($array, true), $callback, $default);
    }

    public static function where(array $array, callable $callback): array
    {
        return array_filter($array, $callback, ARRAY_FILTER_USE_BOTH);
    }

    public static function whereNotNull(array $array): array
    {
        return array_filter($array, fn (mixed $value) => $value !== null);
    }

    public static function map(array $array, callable $callback): array
    {
        // PHP's own functions, such as `trim`, must not get the key as their second argument.
        $takesKey = !(new \ReflectionFunction($callback(...)))->isInternal();
        foreach ($array as $key => $value) {
            $array[$key] = $takesKey ? $callback($value, $key) : $callback($value);
        }
        return $array;
    }

    public static function mapWithKeys(array $array, callable $callback): array
    {
        return array_replace([], ...array_values(self::map($array, $callback)));
    }

    public static function pluck(iterable $array, string|int|array|null $value, string|array|null $key = null): array
    {
        $plucked = [];
        foreach ($array as $item) {
            $name = $key === null ? count($plucked) : Helpers::dataGet($item, $key);
            $plucked[$name] = Helpers::dataGet($item, $value);
        }
        return $plucked;
    }

    public static function collapse(iterable $array): array
    {
        $lists = array_filter(array_values([...$array]), 'is_iterable');
        return array_merge(...array_map(fn (iterable $list) => [...$list], $lists));
    }

    public static function flatten(iterable $array, int|float $depth = INF): array
    {
        $flat = [];
        foreach ($array as $item) {
            array_push($flat, ...(is_iterable($item) && $depth > 0 ? self::flatten($item, $depth - 1) : [$item]));
        }
        return $flat;
    }

    public static function dot(iterable $array, string $prepend = ''): array
    {
        $flat = [];
        foreach ($array as $key => $value) {
            $isNested = is_array($value) && $value !== [];
            $flat += $isNested ? self::dot($value, "$prepend$key.") : ["$prepend$key" => $value];
        }
        return $flat;
    }

    public static function undot(iterable $array): array
    {
        $nested = [];
        foreach ($array as $key => $value) {
            self::set($nested, $key, $value);
        }
        return $nested;
    }

    public static function wrap(mixed $value): array
    {
        return is_array($value) ? $value : ($value === null ? [] : [$value]);
    }

    public static function isList(array $array): bool
    {
        return array_is_list($array);
    }

    public static function isAssoc(array $array): bool
    {
        return !array_is_list($array);
    }

    public static function join(array $array, string $glue, string $finalGlue = ''): string
    {
        $last = $finalGlue !== '' && count($array) > 1 ? $finalGlue . array_pop($array) : '';
        return implode($glue, $array) . $last;
    }

    public static function query(array $array): string
    {
        return http_build_query($array, '', '&', PHP_QUERY_RFC3986);
    }

    public static function random(array $array, ?int $number = null, bool $preserveKeys = false): mixed
    {
        $keys = $number === 0 ? [] : (array) array_rand($array, $number ?? 1);
        $picked = self::only($array, $keys);
        return $number === null ? reset($picked) : ($preserveKeys ? $picked : array_values($picked));
    }
}
