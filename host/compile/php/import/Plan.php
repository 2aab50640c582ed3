<?php

declare(strict_types=1);

namespace Tenon\Import;

/** The files that an import would write, and the tasks that it leaves to a person. */
final class Plan
{
    private const JSON =
        JSON_UNESCAPED_SLASHES |
        JSON_UNESCAPED_UNICODE |
        JSON_PRESERVE_ZERO_FRACTION |
        JSON_INVALID_UTF8_SUBSTITUTE |
        JSON_THROW_ON_ERROR;

    /** @var array<string, array{path: string, hex: string}> By the path in lower case. */
    private array $files = [];
    /** @var array<string, array{file: string, message: string, help: string, settings: ?string}> */
    private array $tasks = [];
    /** @var array<string, true> */
    private array $names = [];
    private string $settings = '';

    /** Reserves a name for a definition, with a number after it if it is taken. */
    public function name(string $folder, string $wanted): string
    {
        $name = $stem =
            trim(mb_strcut(preg_replace('/[^\pL\pN_-]+/u', '-', mb_scrub($wanted)), 0, 100), '-') ?: 'unnamed';
        for ($number = 2; isset($this->names[strtolower("$folder/$name")]); $number++) {
            $name = "$stem-$number";
        }
        $this->names[strtolower("$folder/$name")] = true;
        return $name;
    }

    public function has(string $path): bool
    {
        return isset($this->files[strtolower($path)]);
    }

    public function write(string $path, string $text): void
    {
        $this->files[strtolower($path)] = ['path' => $path, 'hex' => bin2hex($text)];
    }

    public function writeJson(string $path, mixed $value): void
    {
        $this->write($path, json_encode($value, self::JSON | JSON_PRETTY_PRINT) . "\n");
    }

    /** Gives a definition that is already written a field, unless it has one of that name. */
    public function addField(string $path, string $name, mixed $value): void
    {
        $text = preg_replace('/^\xEF\xBB\xBF/', '', hex2bin($this->files[strtolower($path)]['hex']));
        $definition = json_decode($text, flags: JSON_THROW_ON_ERROR);
        if (!isset($definition->$name)) {
            $definition->$name = $value;
            $this->writeJson($path, $definition);
        }
    }

    /** @param ?string $settings Lines for tenon.toml, which only a person may put into effect. */
    public function note(string $file, string $message, string $help, ?string $settings = null): void
    {
        $this->tasks["$file $message"] = compact('file', 'message', 'help', 'settings');
    }

    /** Adds lines to tenon.toml that give no access. */
    public function set(string $settings): void
    {
        $this->settings .= "\n$settings\n";
    }

    /** @param array<string, mixed> $keys Those that are null or empty are left out. */
    public static function table(string $kind, string $name, array $keys): string
    {
        $keys = array_filter($keys, fn (mixed $value): bool => !in_array($value, [null, '', []], true));
        return implode("\n", ["[$kind." . self::key($name) . ']', ...self::pairs($keys)]);
    }

    private static function toml(mixed $value): string
    {
        return match (true) {
            !is_array($value) => json_encode($value, self::JSON),
            array_is_list($value) => '[' . implode(', ', array_map(self::toml(...), $value)) . ']',
            default => '{ ' . implode(', ', self::pairs($value)) . ' }',
        };
    }

    public function toJson(): string
    {
        $tasks = array_values($this->tasks);
        usort($tasks, fn (array $a, array $b): int => strcmp($a['file'], $b['file']));
        $suggested = array_unique(array_filter(array_column($tasks, 'settings')));
        $suggested = array_filter($suggested, fn (string $lines): bool => !str_contains($this->settings, $lines));
        $comments = array_map(
            fn (string $lines): string => "\n" . preg_replace('/^/m', '# ', $lines) . "\n",
            $suggested,
        );
        $settings = "# Tools and nodes start with no access. Review any suggestion below before you uncomment it.\n";
        $settings .= implode('', $comments) . $this->settings;
        return json_encode(
            ['files' => array_values($this->files), 'settings' => $settings, 'tasks' => $tasks],
            self::JSON,
        );
    }

    /** @return list<string> */
    private static function pairs(array $table): array
    {
        return array_map(
            fn (int|string $key): string => self::key("$key") . ' = ' . self::toml($table[$key]),
            array_keys($table),
        );
    }

    private static function key(string $key): string
    {
        return preg_match('/^[A-Za-z0-9_-]+$/D', $key) ? $key : self::toml($key);
    }
}
