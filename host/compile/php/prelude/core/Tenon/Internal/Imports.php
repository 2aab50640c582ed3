<?php

declare(strict_types=1);

namespace Tenon\Internal;

use Tenon\Studio\Outline;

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

    /** @var array<string, string> The fatal error that loading each of these classes ends in. */
    public static array $fatalErrors = [];

    /** @var array<string, true> The files that have run to their end. */
    public static array $finished = [];

    /** @var list<ClassLoader> */
    public static array $loaders = [];

    /** Whether a class has an imported file that is left for a call to run. */
    public static function isLeftToCalls(string $class): bool
    {
        $isLoaded = class_exists($class, false) || interface_exists($class, false) || trait_exists($class, false);
        return !$isLoaded && self::pathOf($class) !== null;
    }

    /** The imported file in which a class should be. */
    public static function pathOf(string $class): ?string
    {
        $paths = array_map(static fn (ClassLoader $loader): ?string => $loader->find($class), self::$loaders);
        return array_find(array_reverse($paths), static fn (?string $path): bool => $path !== null);
    }

    /** @return ?array{string, string} The cause and the remedy, if the file of a class has run and did not declare it. */
    public static function misnamed(string $class): ?array
    {
        $path = self::isLeftToCalls($class) ? self::pathOf($class) : null;
        if ($path === null || !isset(self::$finished[$path])) {
            return null;
        }
        $declared = (new Outline(Sources::$files[self::ROOT . $path]))->classes;
        return [
            "the class `$class` was not found, because $path declares " . ($declared ? "`$declared[0]`" : 'no class'),
            "correct the file's `namespace` or the class's name" . ($declared ? '' : ', and begin it with `<?php`'),
        ];
    }

    /** The advice to import a class, if `$code` may have named it without its namespace. */
    public static function adviceToImport(string $class, string $code): ?string
    {
        $name = substr(strrchr("\\$class", '\\'), 1);
        $namespace = preg_match('/\bnamespace\s+([\w\\\\]+)\s*[;{]/', $code, $match) ? "$match[1]\\" : '';
        return $class === $namespace . $name ? "import it by its full name, as in `use App\\$name;`" : null;
    }

    /** Runs an imported file, which sees no variable and no class of ours. */
    public static function run(string $path): void
    {
        (static fn (): mixed => require func_get_arg(0))->bindTo(null, null)(self::ROOT . $path);
        self::$finished[$path] = true;
    }

    /** The class that PHP's message says is missing, if any. */
    public static function classNotFound(string $message): ?string
    {
        preg_match('/^(?:Class|Interface|Trait|Enum) "([^"]+)" (?:not found|does not exist)/', $message, $match);
        return $match[1] ?? null;
    }

    /** What to do about an error that `$file` raised, if it is about a missing class, function or constant. */
    public static function remedy(string $message, string $file): ?string
    {
        $class = self::classNotFound($message);
        if ($class === null && !preg_match('/^(Call to undefined function|Undefined constant ")/', $message)) {
            return null;
        }
        $package = preg_match('~^/project/vendor/([^/]+/[^/]+)/~', $file, $match) ? $match[1] : '';
        $lacking = array_diff(self::$extensions[$package] ?? [], array_map(strtolower(...), get_loaded_extensions()));
        $import = $class && !$package ? self::adviceToImport($class, Sources::$files[$file] ?? '') : null;
        return match (true) {
            $lacking !== [] => "$package needs ext-" . implode(' and ext-', $lacking)
                . ", which Tenon's PHP lacks, so use another package for this",
            self::$notInstalled !== [] => 'vendor/ lacks ' . implode(' and ', self::$notInstalled)
                . ' of composer.json, so run `tenon install`',
            $import !== null => "$import, or if it has no namespace, make composer.json lead to it",
            $class !== null => 'add its package with `tenon install --php VENDOR/NAME`, '
                . 'or its folder to `autoload` in composer.json',
            default => null,
        };
    }
}
