<?php

declare(strict_types=1);

namespace Tenon\Internal;

/** The body or the plugin that this snapshot holds. */
final class Guest
{
    /** The name under which a body is compiled. The host knows the real one. */
    public static string $file = '/project/body.php';

    /** What an error has before its line in that file. The host reads this form, and puts in the real name. */
    public static string $linePrefix = "\n    at line ";

    /** @var array<string, mixed> The manifest of `wit/plugin.wit`, with its names in camel case. */
    public static array $manifest;

    /** @var \Closure(mixed $input, string $name, bool $isNode): mixed */
    public static \Closure $run;
}
