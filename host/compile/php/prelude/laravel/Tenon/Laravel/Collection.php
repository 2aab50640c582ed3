<?php

namespace Tenon\Laravel;

/** Stands in for the common part of `Illuminate\Support\Collection`, which is what `collect()` gives. */
class Collection implements \ArrayAccess, \Countable, \IteratorAggregate, \JsonSerializable, \Stringable
{
    use Conditionable;

    /** The methods that are a function of `Arr`, applied to the items. */
    private const FROM_ARR = ['map', 'mapWithKeys', 'pluck', 'collapse', 'flatten', 'only', 'except'];

    protected array $items;

    public function __construct(mixed $items = [])
    {
        $this->items = $items instanceof \Traversable ? iterator_to_array($items) : (array) $items;
    }

    public static function make(mixed $items = []): static
    {
        return new static($items);
    }

    public function __call(string $method, array $arguments): static
    {
        if (in_array($method, ['only', 'except'], true)) {
            $arguments = [Arr::flatten($arguments)];
        }
        return in_array($method, self::FROM_ARR, true)
            ? new static(Arr::$method($this->items, ...$arguments))
            : throw Missing::method(self::class, $method);
    }

    /** @return list<string> The methods that `__call` answers. */
    public static function magicMethods(): array
    {
        return self::FROM_ARR;
    }

    public function __get(string $name): never
    {
        throw Missing::property(self::class, $name);
    }

    public function all(): array
    {
        return $this->items;
    }

    public function toArray(): array
    {
        return array_map(fn (mixed $item) => $item instanceof self ? $item->toArray() : $item, $this->items);
    }

    public function toJson(int $options = 0): string
    {
        return json_encode($this->items, $options | JSON_THROW_ON_ERROR);
    }

    public function count(): int
    {
        return count($this->items);
    }

    public function isEmpty(): bool
    {
        return $this->items === [];
    }

    public function isNotEmpty(): bool
    {
        return $this->items !== [];
    }

    public function get(string|int $key, mixed $default = null): mixed
    {
        return $this->has($key) ? $this->items[$key] : Helpers::value($default);
    }

    public function has(string|int $key): bool
    {
        return array_key_exists($key, $this->items);
    }

    public function first(?callable $callback = null, mixed $default = null): mixed
    {
        return Arr::first($this->items, $callback, $default);
    }

    public function last(?callable $callback = null, mixed $default = null): mixed
    {
        return Arr::last($this->items, $callback, $default);
    }

    public function firstWhere(mixed ...$condition): mixed
    {
        return $this->first(self::test(...$condition));
    }

    public function contains(mixed ...$condition): bool
    {
        $isValue = count($condition) === 1 && !$condition[0] instanceof \Closure;
        return $isValue ? in_array($condition[0], $this->items) : $this->where(...$condition)->isNotEmpty();
    }

    public function every(mixed ...$condition): bool
    {
        return $this->reject(self::test(...$condition))->isEmpty();
    }

    public function keys(): static
    {
        return new static(array_keys($this->items));
    }

    public function values(): static
    {
        return new static(array_values($this->items));
    }

    public function filter(?callable $callback = null): static
    {
        return new static($callback ? Arr::where($this->items, $callback) : array_filter($this->items));
    }

    public function reject(callable $callback): static
    {
        return $this->filter(fn (mixed $item, string|int $key) => !$callback($item, $key));
    }

    public function where(mixed ...$condition): static
    {
        return $this->filter(self::test(...$condition));
    }

    public function whereIn(string $key, iterable $values, bool $strict = false): static
    {
        return $this->filter(fn (mixed $item) => in_array(Helpers::dataGet($item, $key), [...$values], $strict));
    }

    public function whereNotIn(string $key, iterable $values, bool $strict = false): static
    {
        return new static(array_diff_key($this->items, $this->whereIn($key, $values, $strict)->items));
    }

    public function whereNull(?string $key = null): static
    {
        return $this->filter(fn (mixed $item) => Helpers::dataGet($item, $key) === null);
    }

    public function whereNotNull(?string $key = null): static
    {
        return $this->filter(fn (mixed $item) => Helpers::dataGet($item, $key) !== null);
    }

    public function pipe(callable $callback): mixed
    {
        return $callback($this);
    }

    public function unique(\Closure|string|null $key = null, bool $strict = false): static
    {
        $column = $this->column($key);
        $isFirst = fn (mixed $value, string|int $key) => array_search($value, $column, true) === $key;
        $firsts = $strict ? Arr::where($column, $isFirst) : array_unique($column, SORT_REGULAR);
        return new static(array_intersect_key($this->items, $firsts));
    }

    public function flatMap(callable $callback): static
    {
        return $this->map($callback)->collapse();
    }

    public function each(callable $callback): static
    {
        $this->first(fn (mixed $item, string|int $key) => $callback($item, $key) === false);
        return $this;
    }

    public function reduce(callable $callback, mixed $initial = null): mixed
    {
        foreach ($this->items as $key => $item) {
            $initial = $callback($initial, $item, $key);
        }
        return $initial;
    }

    public function keyBy(\Closure|string $keyBy): static
    {
        return new static(array_combine($this->column($keyBy), $this->items));
    }

    public function groupBy(\Closure|string|null $groupBy, bool $preserveKeys = false): static
    {
        $groups = [];
        foreach ($this->column($groupBy) as $key => $names) {
            foreach (is_array($names) ? $names : [$names] as $name) {
                $group = $groups[is_bool($name) ? (int) $name : "$name"] ??= new static();
                $group[$preserveKeys ? $key : null] = $this->items[$key];
            }
        }
        return new static($groups);
    }

    public function countBy(\Closure|string|null $countBy = null): static
    {
        return $this->groupBy($countBy)->map(count(...));
    }

    public function sort(?callable $callback = null): static
    {
        $items = $this->items;
        $callback ? uasort($items, $callback) : asort($items);
        return new static($items);
    }

    public function sortBy(
        \Closure|string|null $callback,
        int $options = SORT_REGULAR,
        bool $descending = false,
    ): static {
        $order = $this->column($callback);
        $descending ? arsort($order, $options) : asort($order, $options);
        return new static(array_replace($order, $this->items));
    }

    public function sortByDesc(\Closure|string|null $callback, int $options = SORT_REGULAR): static
    {
        return $this->sortBy($callback, $options, true);
    }

    public function sortDesc(int $options = SORT_REGULAR): static
    {
        return $this->sortByDesc(null, $options);
    }

    public function reverse(): static
    {
        return new static(array_reverse($this->items, true));
    }

    public function slice(int $offset, ?int $length = null): static
    {
        return new static(array_slice($this->items, $offset, $length, true));
    }

    public function take(int $limit): static
    {
        return $limit < 0 ? $this->slice($limit) : $this->slice(0, $limit);
    }

    public function skip(int $count): static
    {
        return $this->slice($count);
    }

    public function chunk(int $size): static
    {
        return new static(array_map(static::make(...), array_chunk($this->items, $size, true)));
    }

    public function merge(mixed $items): static
    {
        return new static(array_merge($this->items, static::make($items)->items));
    }

    public function push(mixed ...$values): static
    {
        array_push($this->items, ...$values);
        return $this;
    }

    public function put(string|int $key, mixed $value): static
    {
        $this->items[$key] = $value;
        return $this;
    }

    public function sum(\Closure|string|null $callback = null): int|float
    {
        return array_sum($this->column($callback));
    }

    public function avg(\Closure|string|null $callback = null): int|float|null
    {
        return $this->aggregate($callback, fn (array $values) => array_sum($values) / count($values));
    }

    public function min(\Closure|string|null $callback = null): mixed
    {
        return $this->aggregate($callback, min(...));
    }

    public function max(\Closure|string|null $callback = null): mixed
    {
        return $this->aggregate($callback, max(...));
    }

    /** Joins the items or, if they are records, one field of each. */
    public function implode(\Closure|string $value, ?string $glue = null): string
    {
        $first = $this->first();
        $isField = !is_string($value) || is_array($first) || (is_object($first) && !$first instanceof Stringable);
        return $isField ? implode($glue ?? '', $this->column($value)) : implode($value, $this->items);
    }

    public function join(string $glue, string $finalGlue = ''): string
    {
        return Arr::join($this->items, $glue, $finalGlue);
    }

    public function getIterator(): \ArrayIterator
    {
        return new \ArrayIterator($this->items);
    }

    public function offsetExists(mixed $offset): bool
    {
        return isset($this->items[$offset]);
    }

    public function offsetGet(mixed $offset): mixed
    {
        return $this->items[$offset];
    }

    public function offsetSet(mixed $offset, mixed $value): void
    {
        $offset === null ? $this->push($value) : $this->put($offset, $value);
    }

    public function offsetUnset(mixed $offset): void
    {
        unset($this->items[$offset]);
    }

    public function jsonSerialize(): array
    {
        return $this->items;
    }

    public function __toString(): string
    {
        return $this->toJson();
    }

    /** What a callback gives for each item, or else a field of each. */
    private function column(\Closure|string|null $source): array
    {
        $field = fn (mixed $item) => Helpers::dataGet($item, $source);
        return Arr::map($this->items, $source instanceof \Closure ? $source : $field);
    }

    private function aggregate(\Closure|string|null $source, \Closure $function): mixed
    {
        $values = Arr::whereNotNull($this->column($source));
        return $values === [] ? null : $function($values);
    }

    /** A condition is a callback, a field, a field and a value, or those with an operator between them. */
    private static function test(\Closure|string $key, mixed ...$rest): \Closure
    {
        [$operator, $wanted] = count($rest) === 2 ? $rest : ['=', $rest === [] ? true : $rest[0]];
        return $key instanceof \Closure ? $key : function (mixed $item) use ($key, $operator, $wanted): bool {
            $value = Helpers::dataGet($item, $key);
            return match ($operator) {
                '=', '==' => $value == $wanted,
                '!=', '<>' => $value != $wanted,
                '===' => $value === $wanted,
                '!==' => $value !== $wanted,
                '<' => $value < $wanted,
                '<=' => $value <= $wanted,
                '>' => $value > $wanted,
                '>=' => $value >= $wanted,
            };
        };
    }
}
