<?php

namespace NeuronAI\Tools;

use Tenon\Studio\OutputSchema;
use Tenon\Studio\Property;

class ObjectProperty extends Property
{
    /** @param ?class-string $class With a class, the tool gets an instance of it. */
    public function __construct(
        string $name,
        ?string $description = null,
        bool $required = false,
        private readonly ?string $class = null,
        array $properties = [],
        bool $nullable = false,
    ) {
        $schema = $class && !$properties ? (new OutputSchema())->of($class) : self::objectSchema($properties);
        parent::__construct($name, $required, $nullable, $schema + compact('description'));
    }

    public function cast(mixed $value): mixed
    {
        return $this->class ? OutputSchema::instance($this->class, $value) : $value;
    }
}
