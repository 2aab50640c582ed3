<?php

declare(strict_types=1);

namespace Tenon\Internal;

/** What a call needs to know about the body's imports. */
final class Imports
{
    public const ROOT = '/project/';

    /** @var list<string> Autoloaded `files` that could not run before the snapshot. */
    public static array $deferred = [];

    /** @var array<string, list<string>> The extensions that each imported package requires. */
    public static array $extensions = [];

    /** @var list<string> The packages that `composer.json` requires and `vendor/` lacks. */
    public static array $notInstalled = [];

    /** @var array<string, string> Why each of these classes could not be loaded before the snapshot. */
    public static array $failures = [];

    /** @var list<ClassLoader> */
    public static array $loaders = [];

    /** Whether a class has an imported file that is left for a call to run. */
    public static function isLeftToCalls(string $class): bool
    {
        $isLoaded = class_exists($class, false) || interface_exists($class, false) || trait_exists($class, false);
        return !$isLoaded && array_any(self::$loaders, static fn (ClassLoader $loader) => $loader->find($class));
    }

    /** Runs an imported file, which sees no variable and no class of ours. */
    public static function run(string $path): void
    {
        (static fn (): mixed => require func_get_arg(0))->bindTo(null, null)(self::ROOT . $path);
    }

    /** What to do about an error that `$file` raised, if it is about a missing class, function or constant. */
    public static function remedy(string $message, string $file): ?string
    {
        $isClass = preg_match('/^(Class|Interface|Trait|Enum) "[^"]+" (not found|does not exist)/', $message);
        if (!$isClass && !preg_match('/^(Call to undefined function|Undefined constant ")/', $message)) {
            return null;
        }
        $package = preg_match('~^/project/vendor/([^/]+/[^/]+)/~', $file, $match) ? $match[1] : '';
        $lacking = array_diff(self::$extensions[$package] ?? [], array_map(strtolower(...), get_loaded_extensions()));
        return match (true) {
            $lacking !== [] => "$package needs ext-" . implode(' and ext-', $lacking)
                . ", which Tenon's PHP lacks, so use another package for this",
            self::$notInstalled !== [] => 'vendor/ lacks ' . implode(' and ', self::$notInstalled)
                . ' of composer.json, so run `tenon install`',
            (bool) $isClass => 'add its package with `tenon install --php VENDOR/NAME`, '
                . 'or its folder to `autoload` in composer.json',
            default => null,
        };
    }
}
