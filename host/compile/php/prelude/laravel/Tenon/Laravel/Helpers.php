<?php

namespace Tenon\Laravel;

/** Laravel's helper functions. `StandIns` makes each a global function, unless the project has its own. */
final class Helpers
{
    public static function now(\DateTimeZone|string|null $tz = null): \DateTimeInterface
    {
        return \Illuminate\Support\Carbon::now($tz);
    }

    public static function today(\DateTimeZone|string|null $tz = null): \DateTimeInterface
    {
        return \Illuminate\Support\Carbon::today($tz);
    }

    public static function collect(mixed $value = []): object
    {
        return new \Illuminate\Support\Collection($value);
    }

    public static function str(mixed $string = ''): object
    {
        return \Illuminate\Support\Str::of($string);
    }

    public static function value(mixed $value, mixed ...$arguments): mixed
    {
        return $value instanceof \Closure ? $value(...$arguments) : $value;
    }

    public static function tap(mixed $value, callable $callback): mixed
    {
        $callback($value);
        return $value;
    }

    public static function blank(mixed $value): bool
    {
        return match (true) {
            is_string($value), $value instanceof Stringable => trim($value) === '',
            is_countable($value) => count($value) === 0,
            default => $value === null,
        };
    }

    public static function filled(mixed $value): bool
    {
        return !self::blank($value);
    }

    public static function logger(?string $message = null, array $context = []): ?Logger
    {
        return $message === null ? Logger::shared() : Logger::shared()->log('debug', $message, $context);
    }

    public static function report(\Throwable|string $exception): void
    {
        Logger::shared()->log('error', is_string($exception) ? $exception : $exception->getMessage());
    }

    /** Follows a dotted path through arrays and objects. A `*` stands for every item. */
    public static function dataGet(mixed $target, string|int|array|null $key, mixed $default = null): mixed
    {
        $path = is_array($key) ? $key : ($key === null ? [] : explode('.', (string) $key));
        while ($path !== []) {
            $step = array_shift($path);
            if ($step === '*' && is_iterable($target)) {
                $found = array_map(fn (mixed $item) => self::dataGet($item, $path), array_values([...$target]));
                return in_array('*', $path, true) ? Arr::collapse($found) : $found;
            } elseif (Arr::accessible($target) && Arr::exists($target, $step)) {
                $target = $target[$step];
            } elseif (is_object($target) && isset($target->$step)) {
                $target = $target->$step;
            } else {
                return self::value($default);
            }
        }
        return $target;
    }
}
