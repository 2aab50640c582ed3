<?php

declare(strict_types=1);

namespace Tenon\Internal;

/** PHP's `glob`, over the `FileSystem`, and its `fnmatch`. */
final class Glob
{
    private const CLASSES = 'alnum|alpha|blank|cntrl|digit|graph|lower|print|punct|space|upper|xdigit';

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

    public static function matches(string $pattern, string $name, int $flags): bool
    {
        $mode = mb_check_encoding([$pattern, $name], 'UTF-8') ? 'su' : 's';
        $literal = $flags & FNM_NOESCAPE ? '(.)' : '\\\\?+(.)';
        $member = '(\[:(?:' . self::CLASSES . "):\\])|$literal(?:-(?!\\])$literal)?";
        $choice = static fn (array $part): string => match (true) {
            $part[1] !== '' => "[$part[1]]|",
            // A range that runs backwards holds nothing.
            strcmp($part[2], $part[3] ?? $part[2]) > 0 => '',
            default => '[' . preg_quote($part[2]) . '-' . preg_quote($part[3] ?? $part[2]) . ']|',
        };
        // A wildcard may have to leave a slash or a leading dot to the pattern's own.
        [$any, $start] = $flags & FNM_PATHNAME ? ['[^/]', '(?<![^/])'] : ['.', '^'];
        $notHidden = $flags & FNM_PERIOD ? "(?!$start\\.)" : '';
        $translate = static fn (array $part): string => match (true) {
            $part[0][0] === '*' => "$notHidden$any*",
            $part[0] === '?' => $notHidden . $any,
            $part['set'] !== '' => $notHidden . ($part['not'] ? '(?!' : '(?=')
                . preg_replace_callback("~$member~$mode", $choice, $part['set']) . "(*FAIL))$any",
            default => preg_quote(end($part)),
        };
        $parts = "~\\*+|\\[(?<not>[!^]?+)(?<set>(?>$member)(?>(?!\\])(?:$member))*+)\\]|$literal~$mode";
        $regex = preg_replace_callback($parts, $translate, $pattern);
        return preg_match("#^$regex\\z#$mode" . ($flags & FNM_CASEFOLD ? 'i' : ''), $name) === 1;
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
                        if (self::matches($part, $name, $matching)) {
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
