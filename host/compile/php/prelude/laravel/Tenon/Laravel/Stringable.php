<?php

namespace Tenon\Laravel;

/** What `Str::of` gives: a text on which the methods of `Str` can be chained. */
class Stringable implements \JsonSerializable, \Stringable
{
    use Conditionable;

    public function __construct(private readonly string $value = '')
    {
    }

    public function __call(string $method, array $arguments): mixed
    {
        if (!method_exists(Str::class, $method)) {
            throw Missing::method(self::class, $method);
        }
        $names = array_column((new \ReflectionMethod(Str::class, $method))->getParameters(), 'name');
        array_splice($arguments, (int) array_search('subject', $names, true), 0, [$this->value]);
        $result = Str::$method(...$arguments);
        return is_string($result) ? new self($result) : $result;
    }

    /** @return list<string> The methods that `__call` answers. */
    public static function magicMethods(): array
    {
        return array_diff(get_class_methods(Str::class), ['of', 'random', 'uuid']);
    }

    public function test(string $pattern): bool
    {
        return Str::isMatch($pattern, $this->value);
    }

    public function append(string ...$values): self
    {
        return new self($this->value . implode($values));
    }

    public function prepend(string ...$values): self
    {
        return new self(implode($values) . $this->value);
    }

    public function explode(string $delimiter, int $limit = PHP_INT_MAX): object
    {
        return Helpers::collect(explode($delimiter, $this->value, $limit));
    }

    public function isEmpty(): bool
    {
        return $this->value === '';
    }

    public function isNotEmpty(): bool
    {
        return $this->value !== '';
    }

    public function toString(): string
    {
        return $this->value;
    }

    public function value(): string
    {
        return $this->value;
    }

    public function jsonSerialize(): string
    {
        return $this->value;
    }

    public function __toString(): string
    {
        return $this->value;
    }
}
