<?php

declare(strict_types=1);

namespace Tenon;

/** Messages for the run's trace. They count towards the call's output limit. */
final class Log
{
    public static function debug(mixed ...$values): void
    {
        self::write(0, $values);
    }

    public static function info(mixed ...$values): void
    {
        self::write(1, $values);
    }

    public static function warning(mixed ...$values): void
    {
        self::write(2, $values);
    }

    /** Logs a failure. The call goes on. */
    public static function error(mixed ...$values): void
    {
        self::write(3, $values);
    }

    private static function write(int $level, array $values): void
    {
        Native\log($level, mb_scrub(implode(' ', array_map(self::show(...), $values)), 'UTF-8'));
    }

    /** Logging never fails, whatever the value. */
    private static function show(mixed $value): string
    {
        if ($value instanceof \Throwable) {
            return $value::class . ': ' . $value->getMessage();
        }
        if (is_string($value) || $value instanceof \Stringable) {
            return (string) $value;
        }
        $lenient = JSON_INVALID_UTF8_SUBSTITUTE | JSON_PARTIAL_OUTPUT_ON_ERROR;
        return is_float($value) ? var_export($value, true) : (string) json_encode($value, Json::FLAGS | $lenient);
    }
}
