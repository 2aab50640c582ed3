<?php

declare(strict_types=1);

namespace Tenon\Internal;

/** Loads classes from the imported files, by Composer's rules. Paths are relative to the project. */
final class ClassLoader
{
    /** @var list<string> The files that must stay out of the snapshot that is being made. */
    public array $refused = [];

    /**
     * @param list<array{string, string}> $psr4 Pairs of a class name's prefix and a folder.
     * @param list<array{string, string}> $psr0
     * @param array<string, string> $classmap
     */
    public function __construct(private array $psr4, private readonly array $psr0, private readonly array $classmap)
    {
        usort($this->psr4, static fn (array $a, array $b): int => strlen($b[0]) <=> strlen($a[0]));
    }

    public function load(string $class): void
    {
        $path = $this->find($class);
        if (in_array($path, $this->refused, true)) {
            throw new \LogicException("$path is loaded only in a call");
        }
        // A file that has run declares some other class, and would fail by declaring it again.
        if ($path !== null && !isset(Imports::$finished[$path])) {
            Imports::run($path);
        }
    }

    public function find(string $class): ?string
    {
        foreach ($this->candidates($class) as $path) {
            if (isset(Sources::$files[Imports::ROOT . ($path = ltrim($path, '/'))])) {
                return $path;
            }
        }
        return null;
    }

    /** @return iterable<string> */
    private function candidates(string $class): iterable
    {
        if (isset($this->classmap[$class])) {
            yield $this->classmap[$class];
        }
        foreach ($this->psr4 as [$prefix, $folder]) {
            if (str_starts_with($class, $prefix)) {
                yield "$folder/" . strtr(substr($class, strlen($prefix)), '\\', '/') . '.php';
            }
        }
        foreach ($this->psr0 as [$prefix, $folder]) {
            if (str_starts_with($class, $prefix)) {
                yield "$folder/" . preg_replace('~\\\\|_(?!.*\\\\)~', '/', $class) . '.php';
            }
        }
    }
}
