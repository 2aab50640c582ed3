<?php

declare(strict_types=1);

namespace Tenon\Internal;

use Tenon\Error;

/** The `file://` wrapper, through which PHP's own file functions reach the `FileSystem`. */
final class FileStream extends BufferedStream
{
    /** @var array<int, self> The streams with writes that are not saved yet. */
    private static array $unsaved = [];

    private static bool $isBuffering = true;

    private string $path;
    private bool $isReadable;
    private bool $isWritable;
    private bool $isAppending;

    /** How much of the content the file has. With null, the file must be replaced. */
    private ?int $savedLength = null;

    /** Where the content begins in the file. Appending does not read what is there. */
    private int $skippedLength = 0;

    /** @var list<string> */
    private array $names = [];

    /** Saves what open streams have written to `$path` or below it. */
    public static function saveAll(string $path = ''): void
    {
        foreach (self::$unsaved as $stream) {
            if (str_starts_with("$stream->path/", "$path/")) {
                $stream->stream_flush();
            }
        }
    }

    /** Nothing closes a stream at the end of a call, so shutdown functions and destructors must write at once. */
    public static function stopBuffering(): void
    {
        self::$isBuffering = false;
        if (self::$unsaved) {
            self::saveAll();
        }
    }

    public function stream_open(string $path, string $mode, int $options, ?string &$openedPath): bool
    {
        $openedPath = $this->path = $options & STREAM_USE_PATH ? self::search($path) : FileSystem::resolve($path);
        $this->isReadable = $mode[0] === 'r' || str_contains($mode, '+');
        $this->isWritable = $mode[0] !== 'r' || str_contains($mode, '+');
        $this->isAppending = $mode[0] === 'a';
        try {
            $this->open($mode[0]);
            return true;
        } catch (Error $error) {
            return self::fail("$path: Failed to open stream", $error);
        }
    }

    public function stream_read(int $count): string|false
    {
        if (!$this->isReadable) {
            return !trigger_error("$this->path is not open for reading", E_USER_NOTICE);
        }
        return parent::stream_read($count);
    }

    public function stream_write(string $data): int|false
    {
        if (!$this->isWritable) {
            return !trigger_error("$this->path is not open for writing", E_USER_NOTICE);
        }
        $this->position = $this->isAppending ? strlen($this->content) : $this->position;
        $this->changeFrom($this->position);
        if ($this->position >= strlen($this->content)) {
            $this->content .= str_repeat("\0", $this->position - strlen($this->content)) . $data;
        } else {
            $this->content = substr_replace($this->content, $data, $this->position, strlen($data));
        }
        $this->position += strlen($data);
        if (!self::$isBuffering) {
            $this->stream_flush();
        }
        return strlen($data);
    }

    public function stream_truncate(int $length): bool
    {
        if ($this->isWritable) {
            if ($this->skippedLength) {
                $this->stream_flush();
                $this->load();
            }
            $this->changeFrom($length);
            $this->content = str_pad(substr($this->content, 0, $length), $length, "\0");
        }
        return $this->isWritable;
    }

    /** A failure is thrown even under `@`, because PHP has already counted the bytes as written. */
    public function stream_flush(): bool
    {
        if (isset(self::$unsaved[spl_object_id($this)])) {
            unset(self::$unsaved[spl_object_id($this)]);
            $action = $this->savedLength === null ? 'write' : 'append';
            FileSystem::perform($action, $this->path, substr($this->content, $this->savedLength ?? 0));
            $this->savedLength = strlen($this->content);
        }
        return true;
    }

    public function stream_close(): void
    {
        $this->stream_flush();
    }

    public function stream_stat(): array
    {
        return ['size' => $this->skippedLength + strlen($this->content)] + parent::stream_stat();
    }

    /** A save replaces the file atomically, and there are no locks. */
    public function stream_lock(int $operation): bool
    {
        return true;
    }

    /** `touch` creates a file. Times, owners and permissions cannot be set, and are ignored. */
    public function stream_metadata(string $path, int $option, mixed $value): bool
    {
        return FileSystem::stat(FileSystem::resolve($path)) !== null
            || ($option === STREAM_META_TOUCH && self::attempt('touch', 'write', $path));
    }

    /** @return array<string, int>|false */
    public function url_stat(string $path, int $flags): array|false
    {
        $path = FileSystem::resolve($path);
        $found = FileSystem::stat($path);
        if ($found === null) {
            return false;
        }
        $mode = ['file' => 0100666, 'folder' => 0040777, 'link' => 0120777][$found['kind']] ?? 0010666;
        $mode &= FileSystem::isSource($path) ? ~0222 : ~0;
        $times = array_fill_keys(['atime', 'mtime', 'ctime'], intdiv($found['modified'], 1000));
        return ['mode' => $mode, 'size' => $found['size'], 'nlink' => 1] + $times;
    }

    public function unlink(string $path): bool
    {
        return self::attempt('unlink', 'remove', $path);
    }

    public function rename(string $from, string $to): bool
    {
        return self::attempt('rename', 'rename', $from, FileSystem::resolve($to));
    }

    public function mkdir(string $path, int $mode, int $options): bool
    {
        $parent = dirname(FileSystem::resolve($path));
        $lacksParent = $options & STREAM_MKDIR_RECURSIVE && $parent !== '/' && FileSystem::stat($parent) === null;
        return (!$lacksParent || $this->mkdir($parent, $mode, $options)) && self::attempt('mkdir', 'mkdir', $path);
    }

    public function rmdir(string $path, int $options): bool
    {
        return self::attempt('rmdir', 'rmdir', $path);
    }

    public function dir_opendir(string $path, int $options): bool
    {
        try {
            $this->names = ['.', '..', ...FileSystem::names(FileSystem::resolve($path))];
            return true;
        } catch (Error $error) {
            return self::fail("$path: Failed to open directory", $error);
        }
    }

    public function dir_readdir(): string|false
    {
        return $this->names[$this->position++] ?? false;
    }

    public function dir_rewinddir(): bool
    {
        $this->position = 0;
        return true;
    }

    public function dir_closedir(): bool
    {
        return true;
    }

    private function open(string $mode): void
    {
        if ($mode === 'r') {
            $this->load();
            return;
        }
        $found = $mode === 'x' ? null : FileSystem::stat($this->path);
        if (($found['kind'] ?? '') !== 'file') {
            FileSystem::perform($mode === 'x' ? 'create' : 'write', $this->path);
            $this->savedLength = $this->isAppending ? 0 : null;
        } elseif ($mode === 'w') {
            // The old content stays until the save, so a call that fails halfway loses nothing.
            $this->changeFrom(0);
        } elseif ($this->isAppending && !$this->isReadable) {
            [$this->savedLength, $this->skippedLength] = [0, $found['size']];
        } else {
            $this->load();
        }
    }

    private function load(): void
    {
        $this->content = FileSystem::read($this->path);
        [$this->savedLength, $this->skippedLength] = [strlen($this->content), 0];
    }

    private function changeFrom(int $offset): void
    {
        $this->savedLength = $offset < $this->savedLength ? null : $this->savedLength;
        self::$unsaved[spl_object_id($this)] = $this;
        clearstatcache();
    }

    /** Where `include` finds a path: on the include path, or else beside the including file. */
    private static function search(string $path): string
    {
        if (!preg_match('~^(\.{0,2}/|file://)~i', $path)) {
            $including = debug_backtrace(DEBUG_BACKTRACE_IGNORE_ARGS, 2)[1]['file'] ?? '/';
            foreach ([...explode(PATH_SEPARATOR, get_include_path()), dirname($including)] as $folder) {
                if (FileSystem::stat($found = FileSystem::resolve("$folder/$path")) !== null) {
                    return $found;
                }
            }
        }
        return FileSystem::resolve($path);
    }

    private static function attempt(string $function, string $action, string $path, string $argument = ''): bool
    {
        try {
            FileSystem::perform($action, FileSystem::resolve($path), $argument);
            return true;
        } catch (Error $error) {
            return self::fail("$function($path)", $error);
        }
    }
}
