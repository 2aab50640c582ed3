<?php

// The step that tells the host what a PHP file holds, and what it uses that Tenon lacks.

declare(strict_types=1);

namespace Tenon\Internal;

use Illuminate\Http\Client\PendingRequest;
use Illuminate\Support\Facades\Http;
use Tenon\Laravel\Missing;
use Tenon\Laravel\StandIns;
use Tenon\Studio\ClassSource;
use Tenon\Studio\Outline;
use Tenon\Studio\OutputSchema;

/**
 * Gives the host's `Reflection`. Statements are only read, and never run.
 *
 * @param array{code: string} $about
 */
function reflect(array $about): string
{
    $outline = new Outline(with_open_tag($about['code']));
    StandIns::install($outline);
    [$class, $schemas, $missing] = [null, new OutputSchema(), []];
    if ($outline->isClassSource()) {
        $source = ClassSource::load($outline);
        try {
            $class = $source->describe($schemas);
        } catch (\Throwable $error) {
            throw at_class($error, $source->class);
        }
        foreach (array_unique($schemas->unchecked) as $rule) {
            $line = $source->class->getStartLine();
            $missing[] = [$line, "Tenon does not check the rule $rule", 'test that value in a later node'];
        }
    }
    array_push($missing, ...missing_in($outline));
    $fields = fn (array $found): array => array_combine(['line', 'message', 'help'], $found);
    $reflection = ['class' => $class, 'missing' => array_map($fields, $missing)];
    return json_encode($reflection, JSON_THROW_ON_ERROR | JSON_INVALID_UTF8_SUBSTITUTE);
}

/** An error that arose outside the author's code is put on the line of the class. */
function at_class(\Throwable $error, \ReflectionClass $class): \Throwable
{
    $isOwn = in_array(Guest::$file, [$error->getFile(), ...array_column($error->getTrace(), 'file')], true);
    $line = $class->getStartLine();
    return $isOwn ? $error : new \ErrorException($error->getMessage(), 0, E_ERROR, Guest::$file, $line, $error);
}

/** @return list<array{int, string, string}> The line, the cause and the remedy, for the first use of each thing. */
function missing_in(Outline $outline): array
{
    $declared = $outline->declared();
    $isDeclared = fn (string $name): bool => in_array(strtolower($name), $declared, true)
        || $outline->mayBeOptional($name);
    [$found, $mayBeIncluded] = [[], $outline->includes || Imports::$deferred];
    foreach ($outline->usedClasses as ['line' => $line, 'class' => $class, 'method' => $method]) {
        $found[] = [$line, $isDeclared($class) ? null : missing_of_class($class, $method, $outline, $mayBeIncluded)];
    }
    foreach ($outline->calls as ['line' => $line, 'names' => $names]) {
        if (!array_any($names, fn (string $name): bool => $isDeclared($name) || function_exists($name))) {
            $unknown = Unavailable::ofName($names[1], '()')
                ?? ["there is no function `$names[1]()`", 'define it, or add its package with Composer'];
            $found[] = [$line, Missing::ofFunction($names[1]) ?? ($mayBeIncluded ? null : $unknown)];
        }
    }
    foreach (mistakes_in_imports() as $path => $mistake) {
        $use = array_find($outline->usedClasses, fn (array $use): bool => Imports::pathOf($use['class']) === $path);
        $found[] = [$use['line'] ?? 1, $mistake];
    }
    $missing = [];
    foreach (array_filter($found, fn (array $use): bool => $use[1] !== null) as [$line, [$cause, $remedy]]) {
        $missing[$cause] ??= [$line, $cause, $remedy];
    }
    return array_values($missing);
}

/** @return array<string, array{string, string}> The cause and the remedy, for each own file that cannot load. */
function mistakes_in_imports(): array
{
    $mistakes = [];
    foreach (Imports::$fatalErrors as $class => $message) {
        $mistakes[Imports::pathOf($class)] = ["`$class` cannot be loaded: $message", 'correct that file'];
    }
    foreach (array_keys(Imports::$failures) as $class) {
        $mistakes[Imports::pathOf($class)] ??= Imports::misnamed($class);
    }
    foreach (preg_grep('~^/project/(?!vendor/).*\.php$~', array_keys(Sources::$files)) as $file) {
        try {
            \PhpToken::tokenize(Sources::$files[$file], TOKEN_PARSE);
        } catch (\CompileError $error) {
            $path = substr($file, strlen(Imports::ROOT));
            $mistakes[$path] = ["{$error->getMessage()} (in $path:{$error->getLine()})", 'correct that file'];
        }
    }
    $isOwn = fn (string $path): bool => !str_starts_with($path, 'vendor/');
    return array_filter(array_filter($mistakes), $isOwn, ARRAY_FILTER_USE_KEY);
}

/** @return ?array{string, string} */
function missing_of_class(string $class, ?string $method, Outline $outline, bool $mayBeIncluded): ?array
{
    // Loading such a class here would read the clock, or end in a fatal error, on behalf of every call.
    if (Imports::isLeftToCalls($class)) {
        $needed = Imports::classNotFound($failure = Imports::$failures[$class] ?? '');
        if ($needed === $class) {
            // The file declares another class, which `mistakes_in_imports` reports.
            return null;
        }
        $remedy = $needed ? Imports::remedy($failure, Imports::ROOT . Imports::pathOf($class)) : null;
        $missing = Missing::explain($failure) ?? ($needed ? ["there is no class `$needed`", $remedy] : null);
        return $missing ? ["$missing[0], which `$class` needs", $missing[1]] : null;
    }
    try {
        $class = (new \ReflectionClass($class))->name;
    } catch (\Throwable) {
        $import = Imports::adviceToImport($class, $outline->code);
        $remedy = $import ? "$import, or put its file beside this one" : null;
        $remedy ??= 'put its file beside this one, or add its package with Composer';
        $unknown = Unavailable::ofName($class) ?? ["there is no class `$class`", $remedy];
        return Missing::ofClass($class) ?? ($mayBeIncluded ? null : $unknown);
    }
    // A project's packages may have Laravel's other facades, which cannot work without an application.
    if (is_subclass_of($class, 'Illuminate\Support\Facades\Facade')) {
        return Missing::ofClass($class);
    }
    $class = $class === Http::class ? PendingRequest::class : $class;
    return $method === null || method_exists($class, $method) ? null : Missing::ofMember($class, "$method()");
}
