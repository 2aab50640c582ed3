<?php

namespace NeuronAI;

trait StaticConstructor
{
    public static function make(mixed ...$arguments): static
    {
        return new static(...$arguments);
    }
}
