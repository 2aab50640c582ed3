<?php

namespace Tenon\Studio;

/** What the three kinds of a tool's property share. */
abstract class Property
{
    use \NeuronAI\StaticConstructor;

    /** @param array<string, mixed> $schema A keyword is left out if it is null. */
    public function __construct(
        private readonly string $name,
        private readonly bool $required,
        private readonly bool $nullable,
        private readonly array $schema,
    ) {
    }

    /** @param list<self> $properties */
    public static function objectSchema(array $properties): array
    {
        [$schemas, $required] = [[], []];
        foreach ($properties as $property) {
            $schemas[$property->name] = $property->getJsonSchema();
            array_push($required, ...($property->required ? [$property->name] : []));
        }
        return ['type' => 'object', 'properties' => (object) $schemas, 'required' => $required];
    }

    public function getName(): string
    {
        return $this->name;
    }

    public function isRequired(): bool
    {
        return $this->required;
    }

    public function getJsonSchema(): array
    {
        $schema = array_filter($this->schema, fn (mixed $value) => $value !== null);
        return $this->nullable ? OutputSchema::orNull($schema) : $schema;
    }

    /** The argument for a value that the host has checked. An `int` stays one, since a `float` may lose its digits. */
    public function cast(mixed $value): mixed
    {
        return is_int($value) ? $value : self::typed($value, $this->schema['type']);
    }

    /** JSON may write a whole number with a fraction or without, whereas Studio passes an `int` or a `float`. */
    public static function typed(mixed $value, mixed $type): mixed
    {
        $isNumber = is_int($value) || is_float($value) || $value instanceof \BcMath\Number;
        return match (true) {
            $isNumber && $type === 'number' => is_object($value) ? (float) "$value" : (float) $value,
            is_float($value) && $type === 'integer' && abs($value) < 2 ** 63 => (int) $value,
            default => $value,
        };
    }
}
