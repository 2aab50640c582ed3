<?php

declare(strict_types=1);

namespace Tenon\Internal;

/** PHP's `glob`, over the `FileSystem`. */
final class Glob
{
    /** @return list<string> */
    public static function find(string $pattern, int $flags): array
    {
        if ($flags & GLOB_BRACE && preg_match('/^(.*?)\{([^{}]*)\}(.*)$/s', $pattern, $parts)) {
            $find = static fn (string $choice): array => self::find($parts[1] . $choice . $parts[3], $flags);
            return array_merge(...array_map($find, explode(',', $parts[2])));
        }
        $found = [];
        foreach ($pattern === '' ? [] : self::candidates($pattern, $flags) as $path) {
            $kind = FileSystem::stat(FileSystem::resolve($path))['kind'] ?? null;
            $endsInSlash = str_ends_with($path, '/');
            if ($kind === 'folder' || ($kind !== null && !($flags & GLOB_ONLYDIR) && !$endsInSlash)) {
                $found[] = $path . ($kind === 'folder' && $flags & GLOB_MARK && !$endsInSlash ? '/' : '');
            }
        }
        sort($found, SORT_STRING);
        return $found || !($flags & GLOB_NOCHECK) ? $found : [$pattern];
    }

    /** @return list<string> */
    private static function candidates(string $pattern, int $flags): array
    {
        $matching = FNM_PERIOD | ($flags & GLOB_NOESCAPE ? FNM_NOESCAPE : 0);
        $paths = [''];
        foreach (explode('/', $pattern) as $index => $part) {
            $longer = [];
            foreach ($paths as $path) {
                $prefix = $index === 0 ? '' : "$path/";
                if (strpbrk($part, '*?[\\') === false) {
                    $longer[] = $prefix . $part;
                } elseif (FileSystem::isFolder($folder = FileSystem::resolve($prefix))) {
                    foreach (FileSystem::names($folder) as $name) {
                        if (fnmatch($part, $name, $matching)) {
                            $longer[] = $prefix . $name;
                        }
                    }
                }
            }
            $paths = $longer;
        }
        return $paths;
    }
}
