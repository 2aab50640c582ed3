<?php

declare(strict_types=1);

namespace Tenon\Import;

/** An expression that only running would give a value. A call keeps its parts, and anything else has no name. */
final class Expression
{
    /**
     * @param string $name A function, a method, or `new`.
     * @param Expression|string|null $target The class or the object that the method is called on.
     * @param array<mixed> $arguments By position or by name.
     */
    public function __construct(
        public readonly string $name = '',
        public readonly self|string|null $target = null,
        public readonly array $arguments = [],
    ) {
    }

    /** Whether a value has no expression anywhere in it. */
    public static function isLiteral(mixed $value): bool
    {
        return is_array($value)
            ? !in_array(false, array_map(self::isLiteral(...), $value), true)
            : !($value instanceof self);
    }

    public function argument(int $position, string $name): mixed
    {
        return $this->arguments[$name] ?? ($this->arguments[$position] ?? null);
    }

    /** The class that `new X`, `X::make()`, `app(X::class)` or `$app->make(X::class)` makes. */
    public function madeClass(): ?string
    {
        $class = match (true) {
            in_array($this->name, ['new', 'make'], true) && is_string($this->target) => $this->target,
            in_array($this->name, ['app', 'make', 'resolve'], true) => $this->arguments[0] ?? null,
            default => null,
        };
        return is_string($class) ? $class : null;
    }
}
