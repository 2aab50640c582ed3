<?php

declare(strict_types=1);

namespace Tenon\Import;

/** The files of a Laravel application that uses Studio. */
final class Application
{
    public const CONFIG = 'config/neuronai-studio.php';

    /** @var array<string, PhpFile> By path. */
    public array $php = [];
    /** @var array<string, mixed> Parsed, by path. */
    public array $json = [];
    /** @var array<string, PhpFile> By the name in lower case. */
    private array $classes = [];
    /** @var array<mixed> */
    private array $config = [];
    /** @var array<string, PhpFile> The other files of config/, by path. They can hold keys, and are never copied. */
    private array $settings = [];

    /** @param array<string, string> $files */
    public function __construct(public readonly array $files, Plan $plan)
    {
        foreach ($files as $path => $text) {
            $text = preg_replace('/^\xEF\xBB\xBF/', '', $text);
            try {
                if (str_ends_with($path, '.json')) {
                    // Other JSON, such as the application's data, would only fill the memory.
                    if (preg_match('~"(nodes|definition|config|autoload)"~', $text) || Tables::nameOf($path) !== null) {
                        // A database's client prints nothing for a table with no rows.
                        $this->json[$path] = json_decode(trim($text) ?: '[]', flags: JSON_THROW_ON_ERROR);
                    }
                    continue;
                }
                if (str_starts_with($path, 'config/') && $path !== self::CONFIG) {
                    $this->settings[$path] = new PhpFile($path, $text);
                    continue;
                }
                $file = $this->php[$path] = new PhpFile($path, $text);
                foreach ($file->declared as $class => $_) {
                    $this->classes[strtolower($class)] ??= $file;
                }
            } catch (\CompileError | \JsonException $error) {
                // Other broken PHP is no concern of Studio's. PHP's message is left out, since it quotes the code.
                if ($error instanceof \JsonException || str_contains("$path $text", 'Neuron')) {
                    $cause =
                        $error instanceof \JsonException
                            ? 'it is not valid JSON'
                            : "it is not valid PHP at line {$error->getLine()}";
                    $plan->note($path, "this file was not imported, because $cause", 'correct it, and import again');
                }
            }
        }
        $config = isset($this->php[self::CONFIG]) ? $this->reader($this->php[self::CONFIG])->returned() : null;
        $this->config = is_array($config) ? $config : [];
    }

    /** @return array<mixed> A table of Studio's settings. */
    public function config(string $key): array
    {
        return is_array($this->config[$key] ?? null) ? $this->config[$key] : [];
    }

    /** What a call of `config` or `env` gives without an environment, if that is written out. */
    public function defaultOf(Expression $call): mixed
    {
        [$key, $value] = [$call->argument(0, 'key'), null];
        if ($call->name === 'config' && is_string($key)) {
            $steps = explode('.', $key);
            $path = 'config/' . array_shift($steps) . '.php';
            $file = $this->settings[$path] ?? $this->php[$path] ?? null;
            $value = $file ? $this->reader($file)->returned() : null;
            foreach ($steps as $step) {
                $value = is_array($value) ? $value[$step] ?? null : null;
            }
        }
        foreach ([$value, $call->argument(1, 'default')] as $value) {
            $value = $value instanceof Expression && $value->name === 'env' ? $this->defaultOf($value) : $value;
            if (is_scalar($value)) {
                return $value;
            }
        }
        return null;
    }

    public function fileOf(string $class): ?PhpFile
    {
        return $this->classes[strtolower(ltrim($class, '\\'))] ?? null;
    }

    public function reader(PhpFile $file): ValueReader
    {
        return new ValueReader($file, $this);
    }

    /** @return list<string> A file's class, then all that it extends and implements. */
    public function ancestry(PhpFile $file): array
    {
        $classes = [$file->class ?? ''];
        for ($at = 0; $at < count($classes); $at++) {
            array_push($classes, ...array_diff($this->fileOf($classes[$at])->parents ?? [], $classes));
        }
        return $classes;
    }

    /** @return list<PhpFile> The concrete classes that have an ancestor from a package whose name matches. */
    public function descendants(string $pattern): array
    {
        $isForeign = fn (string $class): bool => $this->fileOf($class) === null;
        $descends = fn (PhpFile $file): bool => $file->isConcrete
            && preg_grep($pattern, array_filter($this->ancestry($file), $isForeign));
        return array_values(array_filter($this->php, $descends));
    }

    /** The file that defines a method of a class, which may be that of an ancestor. */
    public function definer(PhpFile $file, string $method): ?PhpFile
    {
        foreach ($this->ancestry($file) as $class) {
            if (isset($this->fileOf($class)->functions[$method])) {
                return $this->fileOf($class);
            }
        }
        return null;
    }

    /** See {@see ValueReader::returnedBy()}. */
    public function returnedBy(PhpFile $file, string $method): mixed
    {
        $definer = $this->definer($file, $method);
        return $definer ? $this->reader($definer)->returnedBy($method) : null;
    }

    /** The file among Composer's `autoload.files` that defines a function. */
    public function helperFile(string $function): ?PhpFile
    {
        foreach ((array) ($this->json['composer.json']->autoload->files ?? []) as $path) {
            if (is_string($path) && isset($this->php[$path]->functions[$function])) {
                return $this->php[$path];
            }
        }
        return null;
    }
}
