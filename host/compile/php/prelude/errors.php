<?php

// Turns PHP's errors into those that the host reports, on the author's line.

declare(strict_types=1);

namespace Tenon\Internal;

use Tenon\Error;
use Tenon\Laravel\Missing;
use Tenon\Native;

/** The engine calls this with each error that the host gives it. */
function fail(string $kind, string $message): never
{
    throw new Error($message, $kind);
}

/** A warning, such as for a missing key, would otherwise let a wrong result through. Laravel stops there too. */
function handle_warning(int $level, string $message, string $file, int $line): bool
{
    if (!(error_reporting() & $level)) {
        return false;
    }
    if (!($level & (E_DEPRECATED | E_USER_DEPRECATED))) {
        throw new \ErrorException($message, 0, $level, $file, $line);
    }
    if ($file === Guest::$file) {
        Native\log(2, "Deprecated: $message");
    }
    return true;
}

/** @return array{kind: string, message: string} */
function explain(\Throwable $error): array
{
    // A library may have wrapped the host's error, whose kind still says what went wrong.
    $cause = $error;
    while ($cause && !$cause instanceof Error) {
        $cause = $cause->getPrevious();
    }
    $isPlain = $error instanceof Error || $error instanceof \ErrorException;
    $message = with_remedy($error->getMessage(), $error->getFile(), $isPlain ? '' : get_debug_type($error) . ': ');
    [$file, $line] = [$error->getFile(), $error->getLine()];
    // PHP blames a function for its wrong arguments, and names the caller by a file that the author never saw.
    if ($error instanceof \TypeError && preg_match('/(?:, called)? in (\S+) on line (\d+)/', $message, $caller)) {
        [$message, $file, $line] = [str_replace($caller[0], '', $message), $caller[1], (int) $caller[2]];
    }
    return ['kind' => $cause->kind ?? 'guest_error', 'message' => locate($message, $file, $line, $error->getTrace())];
}

/**
 * The engine calls this before it ends a call that has had a fatal error.
 *
 * @param list<array{file?: string, line?: int}> $trace
 */
function explain_fatal_error(string $message, string $file, int $line, array $trace): string
{
    return locate(with_remedy($message, $file), $file, $line, $trace);
}

/**
 * The engine calls this before it ends a call whose code has exited.
 *
 * @param list<array{file?: string, line?: int}> $trace
 */
function explain_exit(array $trace = []): string
{
    return locate('the code called `exit` or `die`; return a result, or throw', '', 0, $trace);
}

/** Says what to do if PHP's `$message` is about something missing. PHP's own words come after `$prefix`. */
function with_remedy(string $message, string $file, string $prefix = ''): string
{
    // A package's remedy names the package.
    $remedy = Imports::remedy($message, $file);
    $missing = Imports::misnamed(Imports::classNotFound($message) ?? '')
        ?? Missing::explain($message)
        ?? ($remedy && str_contains($file, '/vendor/') ? null : Unavailable::explain($message))
        ?? [$prefix . $message, ...(array) $remedy];
    return implode('; ', $missing);
}

/**
 * Adds the innermost place in an imported file, and then the line of the body in the form that the host reads.
 *
 * @param list<array{file?: string, line?: int}> $trace
 */
function locate(string $message, string $file, int $line, array $trace): string
{
    $imported = '';
    foreach ([['file' => $file, 'line' => $line], ...$trace] as $frame) {
        $file = $frame['file'] ?? '';
        if ($file === Guest::$file) {
            return $message . $imported . Guest::$linePrefix . $frame['line'];
        }
        if ($imported === '' && str_starts_with($file, '/')) {
            $imported = ' (in ' . preg_replace('~^/project/~', '', $file) . ":{$frame['line']})";
        }
    }
    return $message . $imported;
}

set_error_handler(handle_warning(...));
