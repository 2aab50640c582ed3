<?php

namespace Tenon\Laravel;

/** The methods that Laravel's fluent classes share. */
trait Conditionable
{
    public function when(mixed $value, callable $callback, ?callable $default = null): mixed
    {
        $chosen = ($value = Helpers::value($value, $this)) ? $callback : $default;
        return $chosen ? $chosen($this, $value) ?? $this : $this;
    }

    public function unless(mixed $value, callable $callback, ?callable $default = null): mixed
    {
        return $this->when($value, $default ?? fn () => null, $callback);
    }

    public function tap(callable $callback): static
    {
        return Helpers::tap($this, $callback);
    }
}
