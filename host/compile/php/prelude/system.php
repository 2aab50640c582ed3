<?php

// What PHP's command line would supply, and what the sandbox cannot.

declare(strict_types=1);

Tenon\Native\remove_functions(implode(' ', Tenon\Internal\Unavailable::REMOVED));

define('STDIN', fopen('php://stdin', 'r'));
define('STDOUT', fopen('php://stdout', 'w'));
define('STDERR', fopen('php://stderr', 'w'));

/**
 * The engine's monotonic clock stands still, so this reads the one that is journaled.
 *
 * @return int|array{int, int}
 */
function hrtime(bool $as_number = false): int|array
{
    ['sec' => $seconds, 'usec' => $microseconds] = gettimeofday();
    return $as_number ? $seconds * 1_000_000_000 + $microseconds * 1000 : [$seconds, $microseconds * 1000];
}

/**
 * PHP's own ids are the time in microseconds. The host's clock counts milliseconds, so calls that overlap would share
 * them. These count up from a random place within the second.
 */
function uniqid(?string $prefix = '', bool $more_entropy = false): string
{
    static $count;
    $count = (($count ?? random_int(0, 0xfffff)) + 1) & 0xfffff;
    $entropy = $more_entropy ? sprintf('%.8F', random_int(0, 999_999_999) / 1e8) : '';
    return sprintf('%s%08x%05x%s', $prefix, time(), $count, $entropy);
}
