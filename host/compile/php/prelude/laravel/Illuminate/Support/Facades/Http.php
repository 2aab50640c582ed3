<?php

namespace Illuminate\Support\Facades;

use Illuminate\Http\Client\PendingRequest;

/** Stands in for Laravel's `Http` facade. Its requests obey the guest's `http` grant. */
final class Http
{
    public static function __callStatic(string $method, array $arguments): mixed
    {
        return (new PendingRequest())->$method(...$arguments);
    }
}
