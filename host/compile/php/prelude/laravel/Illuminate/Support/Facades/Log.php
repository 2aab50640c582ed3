<?php

namespace Illuminate\Support\Facades;

use Tenon\Laravel\Logger;

/** Stands in for Laravel's `Log` facade. */
final class Log
{
    public static function __callStatic(string $method, array $arguments): mixed
    {
        return Logger::shared()->$method(...$arguments);
    }
}
