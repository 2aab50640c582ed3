<?php

// The engine runs this file first. It loads the rest of the prelude, and runs the steps that build a snapshot.

declare(strict_types=1);

namespace Tenon\Internal;

use Tenon\Native;

// The prelude's files have names that begin with this, so that errors can skip their frames.
const OWN_FILES = 'tenon:';

/**
 * @param array<string, string> $files
 * @return null|string|array{message: string} Null asks for a snapshot, and a string is an answer to the host.
 */
function step(string $request, array $files): null|string|array
{
    [$name, $about] = json_decode($request, true, 4096, JSON_THROW_ON_ERROR);
    try {
        return (__NAMESPACE__ . "\\$name")($about + ['files' => $files]);
    } catch (\Throwable $error) {
        return $name === 'load_prelude' ? ['message' => (string) $error] : explain($error);
    }
}

/**
 * Runs each file whose name is in lower case, and declares the class of each other file. A function that a file
 * declares outside any namespace replaces PHP's own.
 *
 * @param array{files: array<string, string>} $about
 */
function load_prelude(array $about): void
{
    $files = $about['files'];
    $classes = $scripts = [];
    foreach (array_keys($files) as $path) {
        if (preg_match('~^(?:sdk|prelude(?:/[a-z]+)?)/((?:\w+/)*[A-Z]\w*)\.php$~', $path, $match)) {
            $classes[strtr($match[1], '/', '\\')] = $path;
        } elseif (str_ends_with($path, '.php') && $path !== 'prelude/boot.php') {
            $scripts[] = $path;
        }
    }
    $declare = static function (string $class) use ($files, &$classes): void {
        if ($path = $classes[$class] ?? null) {
            unset($classes[$class]);
            Native\load($files[$path], OWN_FILES . $path);
        }
    };
    spl_autoload_register($declare);
    foreach ($scripts as $path) {
        if (!preg_match('/^namespace /m', $files[$path])) {
            preg_match_all('/^function &?(\w+)/m', $files[$path], $declared);
            Native\remove_functions(implode(' ', $declared[1]));
        }
        Native\load($files[$path], OWN_FILES . $path);
    }
    array_map($declare, array_keys($classes));
    spl_autoload_unregister($declare);
}
