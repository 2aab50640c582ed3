<?php

// The functions behind the component's exports.

declare(strict_types=1);

namespace Tenon\Internal;

use Tenon\Json;
use Tenon\Pending;

/** @return array<string, mixed> */
function describe(): array
{
    return Guest::$manifest;
}

/** @return string|array{kind: string, message: string} A tool's result as JSON, a node's handle, or an error. */
function call(bool $isNode, string $name, string $json): string|array
{
    try {
        array_map(Imports::run(...), Imports::$deferred);
        $result = (Guest::$run)(Json::decode($json), $name, $isNode);
        $answer = $isNode ? handle_of($result) : Json::encode($result);
        Pending::settle();
        FileStream::stopBuffering();
        return $answer;
    } catch (\Throwable $error) {
        return explain($error);
    }
}

function handle_of(mixed $returned): string
{
    return match (true) {
        $returned === null => 'default',
        is_bool($returned) => $returned ? 'true' : 'false',
        is_scalar($returned), $returned instanceof \Stringable => (string) $returned,
        $returned instanceof \BackedEnum => (string) $returned->value,
        default => throw new \TypeError(
            'a node returns the name of a handle; write results with $state->set($path, $value)',
        ),
    };
}
