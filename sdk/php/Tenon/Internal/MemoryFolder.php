<?php

declare(strict_types=1);

namespace Tenon\Internal;

use Tenon\Error;
use Tenon\Json;

/** A tree of files in the guest's memory, which answers as the host's `fs` does. */
final class MemoryFolder
{
    /** @var array<string, true> */
    private array $folders;

    /** @param array<string, string> $files Contents by absolute path. */
    public function __construct(string $root, private array $files, private readonly bool $isWritable)
    {
        $this->folders = ['/' => true, $root => true];
        foreach ($files as $path => $content) {
            while (!isset($this->folders[$path = dirname($path)])) {
                $this->folders[$path] = true;
            }
        }
    }

    public function has(string $path): bool
    {
        return isset($this->files[$path]) || isset($this->folders[$path]);
    }

    public function perform(string $action, string $path, string $argument): string
    {
        $refusal = $this->refusal($action, $path, $argument);
        if ($refusal !== null) {
            throw new Error(FileSystem::REASONS[$refusal] . ": $path", $refusal);
        }
        switch ($action) {
            case 'read':
                return $this->files[$path];
            case 'stat':
                $size = strlen($this->files[$path] ?? '');
                return Json::encode(['kind' => $this->kind($path), 'size' => $size, 'modified' => 0]);
            case 'list':
                $entry = fn (string $child): array => [basename($child), $this->kind($child)];
                return Json::encode(array_map($entry, $this->children($path)));
            case 'append':
                $this->files[$path] ??= '';
                $this->files[$path] .= $argument;
                break;
            case 'write':
            case 'create':
                $this->files[$path] = $argument;
                break;
            case 'mkdir':
                $this->folders[$path] = true;
                break;
            case 'rename':
                $this->files = self::moved($this->files, $path, $argument);
                $this->folders = self::moved($this->folders, $path, $argument);
                break;
            default:
                unset($this->files[$path], $this->folders[$path]);
        }
        return '';
    }

    /** The kind of error that the action meets, if any. */
    private function refusal(string $action, string $path, string $argument): ?string
    {
        $is = static fn (string ...$actions): bool => in_array($action, $actions, true);
        $needed = $is('write', 'append', 'create', 'mkdir') ? $this->folders[dirname($path)] ?? 0 : $this->has($path);
        return match (true) {
            !$this->isWritable && !$is('read', 'stat', 'list') => 'read_only',
            !$needed, $is('rename') && !isset($this->folders[dirname($argument)]) => 'not_found',
            $is('create', 'mkdir') && $this->has($path) => 'already_exists',
            $is('read', 'write', 'append', 'remove') && isset($this->folders[$path]) => 'is_folder',
            $is('list', 'rmdir') && isset($this->files[$path]) => 'not_folder',
            $is('rmdir') && $this->children($path) => 'not_empty',
            $is('rename') && isset($this->folders[$argument]) => 'is_folder',
            $is('rename') && isset($this->folders[$path], $this->files[$argument]) => 'not_folder',
            $is('rename') && str_starts_with($argument, "$path/") => 'invalid',
            default => null,
        };
    }

    private function kind(string $path): string
    {
        return isset($this->files[$path]) ? 'file' : 'folder';
    }

    /** @return list<string> */
    private function children(string $folder): array
    {
        $paths = array_keys($this->files + $this->folders);
        $children = array_filter($paths, static fn (string $path): bool => dirname($path) === $folder);
        sort($children, SORT_STRING);
        return $children;
    }

    private static function moved(array $entries, string $from, string $to): array
    {
        foreach ($entries as $path => $entry) {
            if (str_starts_with("$path/", "$from/")) {
                unset($entries[$path]);
                $entries[$to . substr($path, strlen($from))] = $entry;
            }
        }
        return $entries;
    }
}
