<?php

declare(strict_types=1);

namespace Tenon\Import;

use Tenon\Laravel\Missing;

/** Copies PHP files with the application's classes that they use, and notes what else they need. */
final class Code
{
    /** Laravel's functions that read settings, of which a sandbox has none. */
    private const SETTINGS = ['env', 'config'];
    private const PACKAGE = 'if it is from a pure-PHP package, add that with `tenon install --php VENDOR/NAME`';

    /** @var array<string, list<string>> */
    private array $namespaces = [];
    /** @var array<string, list<string>> Composer's `classmap` and `files`. */
    private array $lists = [];
    /** @var array<string, string> The path in the project of each output class, by its path in the application. */
    private array $schemas = [];

    public function __construct(private Application $application, private Plan $plan)
    {
    }

    /** Copies the class of a tool or a node, and suggests its grant. */
    public function addGuest(PhpFile $file, string $definition): void
    {
        $this->copyForAutoload($file);
        $this->addBody($file, $definition, $file->path);
    }

    /** @param string $shownAs The file of the project that holds the code. */
    public function addBody(PhpFile $body, string $definition, string $shownAs): void
    {
        $files = $this->copyUsed($body, $shownAs);
        $code = implode("\n", array_map(fn (PhpFile $file): string => implode(' ', $file->tokens()), $files));
        $usesFacade = preg_match('/\bHttp ::/', $code);
        $origins = [];
        if ($usesFacade || str_contains($code, 'file_get_contents (')) {
            $settings = array_merge(...array_map($this->settingsReadBy(...), array_values($files)));
            $defaults = array_map($this->application->defaultOf(...), $settings);
            $origins = self::origins(implode(' ', [$code, ...$defaults]));
        }
        $needs = array_filter(['http' => $origins, 'model' => str_contains($code, 'AgentRunner')]);
        if ($needs !== []) {
            // With these, `tenon check` reports a missing grant, here and wherever a bundle goes.
            $this->plan->addField($definition, 'needs', $needs);
        }
        if ($usesFacade && $origins === []) {
            $help = 'add its URL as `"needs": {"http": [URL]}`, so that `tenon check` reports a missing grant';
            $this->plan->note($definition, 'the code does not spell out where its requests go', $help);
            $needs = ['http' => ['https://HOST'], ...$needs];
        }
        $this->suggestGrant($definition, $needs);
    }

    /** @param array{http?: list<mixed>, model?: true} $grant */
    public function suggestGrant(string $definition, array $grant): void
    {
        if ($grant !== []) {
            $uses = implode(
                ' and ',
                array_intersect_key(['http' => 'sends HTTP requests', 'model' => 'calls a model'], $grant),
            );
            $settings = Plan::table('grants', pathinfo($definition, PATHINFO_FILENAME), $grant);
            $this->plan->note(
                $definition,
                "this $uses, which takes a grant",
                'review this, and put it in tenon.toml',
                $settings,
            );
        }
    }

    /**
     * Call this before adding other code, which then uses these files and gets no second copy of them.
     *
     * @param array<PhpFile> $files Output classes.
     */
    public function addSchemas(array $files): void
    {
        foreach ($files as $file) {
            $path = 'schemas/' . PhpFile::shortName($file->class) . '.php';
            if ($this->plan->has($path)) {
                $help = 'rename one of the two classes, and import again';
                $this->plan->note(
                    $file->path,
                    "this output class was not imported, because another one is $path",
                    $help,
                );
            } else {
                $this->copy($file, $this->schemas[$file->path] = $path);
            }
        }
        foreach ($this->schemas as $original => $path) {
            $this->copyUsed($this->application->php[$original], $path);
        }
    }

    /** The application's own composer.json would bring Laravel with it, so the project gets only the map of classes. */
    public function writeAutoload(): void
    {
        $map = array_map(
            fn (array $folders): array|string => count($folders) > 1 ? $folders : $folders[0],
            $this->namespaces,
        );
        $autoload = array_filter(['psr-4' => $map, ...$this->lists]);
        if ($autoload !== []) {
            $this->plan->writeJson('composer.json', ['autoload' => $autoload]);
        }
    }

    /** @return array<string, PhpFile> The file itself and all that it uses. */
    private function copyUsed(PhpFile $root, string $shownAs): array
    {
        [$found, $queue] = [[$root->path => $root], [$root]];
        while ($file = array_shift($queue)) {
            $path = $file === $root ? $shownAs : $this->schemas[$file->path] ?? $file->path;
            foreach ($this->used($file, $path) as $used) {
                if (!isset($found[$used->path])) {
                    $this->copyForAutoload($used);
                    // A class that cannot load needs nothing more, and a model's relations lead to all the others.
                    if ($this->missingAncestor($used) === null) {
                        $queue[] = $found[$used->path] = $used;
                    }
                }
            }
        }
        return $found;
    }

    /** @return list<PhpFile> The application's files that this one names. Anything else that Tenon lacks is noted. */
    private function used(PhpFile $file, string $shownAs): array
    {
        [$used, $missing] = [[], []];
        foreach ($file->names as $class => $isLoaded) {
            if ($own = $this->application->fileOf("$class")) {
                $used[] = $own;
                $ancestor = $own->path === $file->path ? null : $this->missingAncestor($own);
                if ($ancestor !== null) {
                    $missing[Missing::ofClass($ancestor)[1] ?? self::PACKAGE][] = "$class (built on $ancestor)";
                }
            } elseif ($isLoaded && !self::exists("$class")) {
                $missing[Missing::ofClass("$class")[1] ?? self::PACKAGE][] = $class;
            }
        }
        foreach (array_diff(array_keys($file->calls), self::SETTINGS) as $function) {
            if ($helpers = $this->application->helperFile($function)) {
                $used[] = $helpers;
            } elseif (!function_exists($function) && !isset($file->functions[$function])) {
                $missing[Missing::ofFunction($function)[1] ?? self::PACKAGE][] = "$function()";
            }
        }
        foreach ($missing as $help => $names) {
            $this->plan->note($shownAs, 'this uses what Tenon does not have: ' . implode(', ', $names), $help);
        }
        foreach ($this->settingsReadBy($file) as $call) {
            $key = is_string($key = $call->argument(0, 'key')) ? $key : 'NAME';
            $message = "`$call->name('$key')` reads a setting of the application";
            $this->plan->note($shownAs, $message, $this->adviceOnSetting($key, $call));
        }
        return $used;
    }

    /** @return list<Expression> */
    private function settingsReadBy(PhpFile $file): array
    {
        $calls = [];
        foreach (array_intersect(self::SETTINGS, array_keys($file->calls)) as $function) {
            foreach ($this->application->reader($file)->calls($function) as $arguments) {
                $calls[] = new Expression($function, null, $arguments);
            }
        }
        return $calls;
    }

    /** Of a setting's value, this shows only a URL's origin, because the rest may hold a key. */
    private function adviceOnSetting(string $key, Expression $call): string
    {
        $variable = Secrets::variable($key);
        $store = "run `tenon var set $variable` and put {{var.$variable}} in the `headers` of the grant";
        $origin = self::origins((string) $this->application->defaultOf($call))[0] ?? null;
        $isAddress = $origin !== null || preg_match('/(ur[il]|host|endpoint|domain)$/i', $key);
        return match (true) {
            (bool) preg_match('/(' . Secrets::NAME . '|key)$/i', $key) => "take it out of the code, $store",
            (bool) preg_match('/hook|dsn/i', $key)
                => 'write the address into the code, and put a key that it holds in the `path` or `query` of the grant',
            (bool) $isAddress => 'write the address into the code'
                . ($origin ? "; by default it is at $origin, which the application's .env may override" : ''),
            default => "write a plain setting into the code; for a key, $store",
        };
    }

    /** @return list<string> The origin of each URL in a text, if it is complete enough for a grant. */
    private static function origins(string $text): array
    {
        $host = '(?:[a-z0-9-]+\.)*[a-z][a-z0-9-]*|\d+(?:\.\d+){3}';
        $pattern = "~(https?://)(?:[^\\s/@'\"]*@)?($host)(:\\d+)?(?=[/'\"?\\s]|$)~i";
        preg_match_all($pattern, $text, $found, PREG_SET_ORDER);
        $origins = array_map(fn (array $parts): string => strtolower(implode(array_slice($parts, 1))), $found);
        return array_values(array_unique(array_filter($origins, parse_url(...))));
    }

    private function missingAncestor(PhpFile $file): ?string
    {
        $isMissing = fn (string $class): bool => $class !== ''
            && !$this->application->fileOf($class)
            && !self::exists($class);
        return array_values(array_filter($this->application->ancestry($file), $isMissing))[0] ?? null;
    }

    private static function exists(string $class): bool
    {
        return class_exists($class, false) || interface_exists($class, false) || trait_exists($class, false);
    }

    private function copyForAutoload(PhpFile $file): void
    {
        if ($this->plan->has($file->path) || isset($this->schemas[$file->path])) {
            return;
        }
        $this->copy($file, $file->path);
        [$names, $folders] = [explode('\\', $file->class ?? ''), explode('/', substr($file->path, 0, -4))];
        if (count($names) < 2 || end($names) !== end($folders)) {
            $this->lists[$file->class === null ? 'files' : 'classmap'][] = $file->path;
            return;
        }
        // The part of the class's name that its path does not repeat is the PSR-4 prefix.
        while (count($names) > 1 && end($names) === end($folders)) {
            array_pop($names);
            array_pop($folders);
        }
        $prefix = implode('\\', $names) . '\\';
        $folder = $folders ? implode('/', $folders) . '/' : '';
        $this->namespaces[$prefix] = array_values(array_unique([...$this->namespaces[$prefix] ?? [], $folder]));
    }

    private function copy(PhpFile $file, string $path): void
    {
        $code = $this->application->files[$file->path];
        $lines = Secrets::withhold($code);
        $this->plan->write($path, $code);
        foreach ($lines as $line) {
            $help = 'store it with `tenon var set NAME`, and put {{var.NAME}} in the `headers` or `query` of the grant';
            $this->plan->note($path, "line $line held a key, which is now " . Secrets::PLACEHOLDER, $help);
        }
    }
}
