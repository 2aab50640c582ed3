<?php

declare(strict_types=1);

namespace Tenon\Internal;

use Tenon\Error;
use Tenon\Json;
use Tenon\Native;

/** The files that PHP sees: the imported sources, a `/tmp` in memory, and the folders of a `dirs` grant. */
final class FileSystem
{
    /** The host's kinds of ordinary failure, in the words that PHP uses for them. */
    public const REASONS = [
        'already_exists' => 'File exists',
        'crosses_devices' => 'Invalid cross-device link',
        'invalid' => 'Invalid argument',
        'io' => 'Input/output error',
        'is_folder' => 'Is a directory',
        'name_too_long' => 'File name too long',
        'no_space' => 'No space left on device',
        'not_empty' => 'Directory not empty',
        'not_folder' => 'Not a directory',
        'not_found' => 'No such file or directory',
        'not_permitted' => 'Permission denied',
        'read_only' => 'Read-only file system',
    ];

    public static string $workingFolder = '/';

    private static ?MemoryFolder $sources = null;
    private static int $sourceCount = 0;
    private static MemoryFolder|false|null $temporary = null;

    /** The absolute path without `.` and `..`. There are no links to follow. */
    public static function resolve(string $path): string
    {
        $path = strncasecmp($path, 'file://', 7) === 0 ? substr($path, 7) : $path;
        $names = [];
        foreach (explode('/', str_starts_with($path, '/') ? $path : self::$workingFolder . "/$path") as $name) {
            if ($name === '..') {
                array_pop($names);
            } elseif ($name !== '' && $name !== '.') {
                $names[] = $name;
            }
        }
        return '/' . implode('/', $names);
    }

    public static function read(string $path): string
    {
        return Sources::$files[$path] ?? self::perform('read', $path);
    }

    /** @return array{kind: string, size: int, modified: int}|null */
    public static function stat(string $path): ?array
    {
        if (isset(Sources::$files[$path])) {
            return ['kind' => 'file', 'size' => strlen(Sources::$files[$path]), 'modified' => 0];
        }
        try {
            return Json::decode(self::perform('stat', $path));
        } catch (Error $error) {
            return isset(self::REASONS[$error->kind]) || $error->kind === 'denied' ? null : throw $error;
        }
    }

    public static function isFolder(string $path): bool
    {
        return (self::stat($path)['kind'] ?? '') === 'folder';
    }

    /** @return list<string> */
    public static function names(string $path): array
    {
        return array_column(Json::decode(self::perform('list', $path)), 0);
    }

    /** Performs an action of the host's `fs`, on a resolved path. */
    public static function perform(string $action, string $path, string $argument = ''): string
    {
        // What an open stream has written must show through every other way to the file.
        FileStream::saveAll($path);
        if ($action !== 'read' && $action !== 'stat' && $action !== 'list') {
            clearstatcache();
        }
        $folder = self::inMemory($path);
        if ($action === 'rename' && $folder !== self::inMemory($argument)) {
            self::perform('write', $argument, self::read($path));
            return self::perform('remove', $path);
        }
        try {
            return $folder ? $folder->perform($action, $path, $argument) : Native\fs($action, $path, $argument);
        } catch (Error $error) {
            // The host would suggest a grant for a folder called `project`.
            $remedy = 'to import a file, write its path as a string right after `__DIR__ .`, '
                . 'and to reach a granted folder, leave `__DIR__` out';
            throw $error->kind === 'denied' && str_starts_with($path, '/project/')
                ? new Error("$path is not among the files that the code imports; $remedy", 'denied')
                : $error;
        }
    }

    public static function isSource(string $path): bool
    {
        if (!Sources::$files || !str_starts_with("$path/", '/project/')) {
            return false;
        }
        // A granted folder may be called `project` too, so only the sources' own top folders hide it.
        $top = implode('/', array_slice(explode('/', $path, 4), 0, 3));
        return isset(Sources::$files[$path]) || self::sources()->has($top);
    }

    private static function inMemory(string $path): ?MemoryFolder
    {
        if (!str_starts_with("$path/", '/tmp/')) {
            return self::isSource($path) ? self::sources() : null;
        }
        try {
            self::$temporary ??= Native\fs('stat', '/tmp', '') === '';
        } catch (Error) {
            self::$temporary = new MemoryFolder('/tmp', [], isWritable: true);
        }
        return self::$temporary ?: null;
    }

    private static function sources(): MemoryFolder
    {
        if (self::$sourceCount !== count(Sources::$files)) {
            self::$sourceCount = count(Sources::$files);
            self::$sources = new MemoryFolder('/project', Sources::$files, isWritable: false);
        }
        return self::$sources;
    }
}
