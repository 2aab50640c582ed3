<?php

namespace Tenon\Laravel;

use Tenon\Native;

/** What the `Log` facade calls. Every channel is the run's log. */
final class Logger
{
    /** The host's level for each level of PSR-3. */
    public const LEVELS = [
        'debug' => 0, 'info' => 1, 'notice' => 1, 'warning' => 2,
        'error' => 3, 'critical' => 3, 'alert' => 3, 'emergency' => 3,
    ];

    private static ?self $shared = null;
    private array $context = [];

    public static function shared(): self
    {
        return self::$shared ??= new self();
    }

    public function __call(string $level, array $arguments): void
    {
        isset(self::LEVELS[$level]) ? $this->log($level, ...$arguments) : throw Missing::method(self::class, $level);
    }

    public function log(string $level, mixed $message, array $context = []): void
    {
        $context = array_map(
            fn (mixed $value) => $value instanceof \Throwable ? $value::class . ': ' . $value->getMessage() : $value,
            [...$this->context, ...$context],
        );
        $text = is_array($message) ? self::json($message) : (string) $message;
        Native\log(self::LEVELS[$level] ?? 1, $context === [] ? $text : $text . ' ' . self::json($context));
    }

    public function withContext(array $context = []): self
    {
        $this->context = [...$this->context, ...$context];
        return $this;
    }

    public function channel(?string $channel = null): self
    {
        return $this;
    }

    public function stack(array $channels, ?string $channel = null): self
    {
        return $this;
    }

    /** Logging must not fail the call, so what JSON cannot hold is left out. */
    private static function json(array $value): string
    {
        $lenient = JSON_PARTIAL_OUTPUT_ON_ERROR | JSON_INVALID_UTF8_SUBSTITUTE;
        return json_encode($value, JSON_UNESCAPED_SLASHES | JSON_UNESCAPED_UNICODE | $lenient);
    }
}
