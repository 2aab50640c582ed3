<?php

namespace Tenon\Laravel;

use Tenon\Internal\Sources;
use Tenon\Native;
use Tenon\Studio\Outline;

/** Gives the stand-ins their Laravel names. It runs after the imports, so that the project's own packages win. */
final class StandIns
{
    /** Each name, and the class that gets it. */
    private const ALIASES = [
        'Illuminate\Support\Str' => Str::class,
        'Illuminate\Support\Stringable' => Stringable::class,
        'Illuminate\Support\Arr' => Arr::class,
        'Illuminate\Support\Collection' => Collection::class,
        'Carbon\Carbon' => Carbon::class,
        'Illuminate\Support\Carbon' => 'Carbon\Carbon',
        'Str' => 'Illuminate\Support\Str',
        'Arr' => 'Illuminate\Support\Arr',
        'Http' => 'Illuminate\Support\Facades\Http',
        'Log' => 'Illuminate\Support\Facades\Log',
    ];

    /** The aliases are made at once, because PHP loads no class to check a type or an `instanceof`. */
    public static function install(Outline $body): void
    {
        $taken = self::taken($body);
        $isFree = fn (string $name): bool => !in_array(strtolower($name), $taken, true);
        foreach (self::ALIASES as $name => $class) {
            if ($isFree($name) && !class_exists($name)) {
                class_alias($class, $name);
            }
        }
        $code = '';
        foreach (self::functions() as $method => $name) {
            if ($isFree($name) && !function_exists($name)) {
                $code .= "function $name(...\$given) { return Tenon\\Laravel\\Helpers::$method(...\$given); }\n";
            }
        }
        Native\load("<?php $code", __FILE__);
    }

    /** @return array<string, string> The name of the function for each method of `Helpers`. */
    private static function functions(): array
    {
        $methods = get_class_methods(Helpers::class);
        return array_combine($methods, array_map(Str::snake(...), $methods));
    }

    /** @return list<string> What the body declares, and the project's files that it may yet include, in lower case. */
    private static function taken(Outline $body): array
    {
        $names = implode('|', [...array_values(self::functions()), 'Str', 'Arr', 'Http', 'Log']);
        $outlines = [$body];
        foreach (Sources::$files as $path => $code) {
            $isOwn = !str_contains($path, '/vendor/');
            if ($isOwn && preg_match("/\\b(function|class|enum)[\\s&]+($names)\\b/i", $code)) {
                $outlines[] = new Outline($code);
            }
        }
        $declared = array_map(fn (Outline $outline): array => $outline->declared(), $outlines);
        return array_merge(...$declared);
    }
}
