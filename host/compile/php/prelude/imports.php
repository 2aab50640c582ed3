<?php

// The step that puts the project's files, or its Composer packages, into a snapshot.

declare(strict_types=1);

namespace Tenon\Internal;

/**
 * `plan` is the host's `Plan`. Its first `early` files run now, and the others in each call. The classes in `preload`
 * are loaded now, unless they need one of the `refused` files.
 *
 * @param array{
 *     files: array<string, string>, plan: array<string, mixed>, early: int, preload: list<string>,
 *     refused: list<string>, fatal_errors: array<string, string>
 * } $about
 */
function load_imports(array $about): void
{
    $plan = $about['plan'];
    foreach ($about['files'] as $path => $content) {
        Sources::$files[Imports::ROOT . $path] = $content;
    }
    // This is where `require './vendor/autoload.php'` leads.
    Sources::$files['/vendor/autoload.php'] = '';
    set_include_path('.' . PATH_SEPARATOR . Imports::ROOT);
    if ($plan['folder'] !== null) {
        Guest::$file = Imports::ROOT . ltrim("{$plan['folder']}/(body)", '/');
    }
    Imports::$extensions += $plan['extensions'];
    Imports::$fatalErrors += $about['fatal_errors'];
    Imports::$notInstalled = $plan['not_installed'];

    $loader = Imports::$loaders[] = new ClassLoader($plan['psr4'], $plan['psr0'], $plan['classmap']);
    spl_autoload_register($loader->load(...), prepend: true);
    $loader->refused = $about['refused'];
    foreach ($plan['files'] as $index => $path) {
        if ($index < $about['early'] && !Imports::$deferred) {
            Imports::run($path);
        } else {
            Imports::$deferred[] = $path;
        }
    }
    foreach ($about['preload'] as $class) {
        try {
            if (!class_exists($class) && Imports::isLeftToCalls($class)) {
                Imports::$failures[$class] = "Class \"$class\" not found";
            }
        } catch (\Throwable $error) {
            // Its parent may be in an optional package. A call that needs the class gets this error.
            Imports::$failures[$class] = $error->getMessage();
        }
    }
    $loader->refused = [];
    // The file system indexes the sources at its first look, which no call should pay for.
    is_dir(Imports::ROOT);
}
