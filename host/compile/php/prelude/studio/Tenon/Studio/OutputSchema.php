<?php

namespace Tenon\Studio;

use NeuronAI\StructuredOutput\SchemaProperty;
use Tenon\Laravel\Str;

/** The JSON Schema of an output class, by Neuron's rules. */
final class OutputSchema
{
    private const TYPES = [
        'string' => 'string', 'int' => 'integer', 'integer' => 'integer', 'float' => 'number', 'numeric' => 'number',
        'bool' => 'boolean', 'boolean' => 'boolean', 'true' => 'boolean', 'false' => 'boolean', 'null' => 'null',
        'object' => 'object', 'stdClass' => 'object', 'mixed' => 'string',
    ];
    /** The field that tells the classes of a mixed list apart. */
    private const DISCRIMINATOR = '__classname__';

    /** @var list<string> The validation rules that JSON Schema cannot express. */
    public array $unchecked = [];
    /** @var list<string> The classes that hold the one being described. */
    private array $outer = [];

    public static function orNull(array $schema): array
    {
        $schema['type'] = [$schema['type'], 'null'];
        return array_replace($schema, isset($schema['enum']) ? ['enum' => [...$schema['enum'], null]] : []);
    }

    /** Builds an instance from a value that fits the schema of its class. */
    public static function instance(string $class, mixed $value): mixed
    {
        if ($value === null || !class_exists($class)) {
            return $value;
        } elseif (enum_exists($class)) {
            return array_find($class::cases(), fn (\UnitEnum $case) => self::plain($case) == $value);
        } elseif (is_a($class, \DateTimeInterface::class, true)) {
            return new $class($value);
        }
        $object = (new \ReflectionClass($class))->newInstanceWithoutConstructor();
        foreach (array_intersect_key(self::properties($class), $value) as $name => $property) {
            $items = self::itemTypes($property);
            $byTag = array_combine(array_map(self::tag(...), $items), $items);
            $item = fn (mixed $item) => self::instance($byTag[$item[self::DISCRIMINATOR] ?? ''] ?? $items[0], $item);
            $type = ltrim((string) $property->getType(), '?');
            $given = $value[$name];
            $built = $type === 'array' && $given ? array_map($item, $given) : self::instance($type, $given);
            $property->setValue($object, $built);
        }
        // The host fills in neither nulls nor the defaults within a list, and the constructor has not run.
        foreach (array_diff_key(self::properties($class), $value) as $property) {
            $parameter = self::parameter($property);
            if ($parameter?->isDefaultValueAvailable()) {
                $property->setValue($object, $parameter->getDefaultValue());
            } elseif (!$property->isInitialized($object) && $property->getType()->allowsNull()) {
                $property->setValue($object, null);
            }
        }
        return $object;
    }

    /** `$type` is a class, an enum or one of PHP's own types. */
    public function of(string $type): array
    {
        return match (true) {
            isset(self::TYPES[$type]) => ['type' => self::TYPES[$type]],
            $type === 'array' => ['type' => 'array', 'items' => ['type' => 'string']],
            is_a($type, \DateTimeInterface::class, true) => ['type' => 'string', 'format' => 'date-time'],
            enum_exists($type) => self::ofChoices($type::cases()),
            // A class that holds itself is described only once.
            in_array($type, $this->outer, true) => ['type' => 'object'],
            class_exists($type) => $this->ofClass($type),
            default => throw new \Error("Class \"$type\" not found"),
        };
    }

    private function ofClass(string $class): array
    {
        $this->outer[] = $class;
        [$schemas, $required] = [[], []];
        foreach (self::properties($class) as $name => $property) {
            $schema = $schemas[$name] = $this->ofProperty($property);
            $isOptional = array_key_exists('default', $schema) || ($property->getType()?->allowsNull() ?? true);
            array_push($required, ...(self::attribute($property)->required ?? !$isOptional ? [$name] : []));
        }
        array_pop($this->outer);
        return [
            'type' => 'object',
            'properties' => (object) $schemas,
            'required' => $required,
            'additionalProperties' => false,
        ];
    }

    private function ofProperty(\ReflectionProperty $property): array
    {
        $attribute = self::attribute($property);
        $types = explode('|', ltrim((string) ($property->getType() ?? 'string'), '?'));
        $schemas = array_map(fn (string $type) => match ($type) {
            'array' => ['type' => 'array', 'items' => $this->ofItems(self::itemTypes($property))],
            'self' => $this->of($property->class),
            default => $this->of($type),
        }, $types);
        $schema = count($schemas) > 1 ? ['anyOf' => $schemas] : $schemas[0];
        [$least, $most] = $types === ['array'] ? ['minItems', 'maxItems'] : ['minimum', 'maximum'];
        $keywords = [
            'title' => $attribute->title, 'description' => $attribute->description, $least => $attribute->min,
            $most => $attribute->max, 'minLength' => $attribute->minLength, 'maxLength' => $attribute->maxLength,
        ];
        foreach ([$keywords, ...$this->rules($property)] as $keywords) {
            $schema = array_replace($schema, array_filter($keywords, fn (mixed $value) => $value !== null));
        }
        $isNullable = isset($schema['type']) && $property->getType()?->allowsNull();
        return ($isNullable ? self::orNull($schema) : $schema) + self::default($property);
    }

    /** @param non-empty-list<string> $types */
    private function ofItems(array $types): array
    {
        $tagged = function (string $type): array {
            $schema = $this->of($type);
            if (isset($schema['properties'])) {
                $schema['properties']->{self::DISCRIMINATOR} = self::ofChoices([self::tag($type)]);
                $schema['required'][] = self::DISCRIMINATOR;
            }
            return $schema;
        };
        return count($types) === 1 ? $this->of($types[0]) : ['anyOf' => array_map($tagged, $types)];
    }

    /** The keywords for each of Neuron's validation rules. The rules are read by name, so their classes need not exist. */
    private function rules(\ReflectionProperty $property): \Generator
    {
        foreach ($property->getAttributes() as $attribute) {
            $rule = Str::afterLast($attribute->getName(), '\\');
            if (str_contains($attribute->getName(), '\Rules\\')) {
                $keywords = self::rule($rule, $attribute->getArguments(), (string) $property->getType());
                $keywords ?? $this->unchecked[] = "`$rule` of `\$$property->name`";
                yield $keywords ?? [];
            }
        }
    }

    private static function rule(string $rule, array $arguments, string $type): ?array
    {
        $given = fn (int $position, string $name) => $arguments[$position] ?? $arguments[$name] ?? null;
        $first = array_values($arguments)[0] ?? null;
        $range = fn (string $unit) => [
            "min$unit" => $given(1, 'min') ?? $given(0, 'exactly'),
            "max$unit" => $given(2, 'max') ?? $given(0, 'exactly'),
        ];
        // Tenon's patterns have no flags, and neither look around nor refer back.
        $isPlainPattern = $rule === 'Regex'
            && preg_match('/^(.)((?:(?!\(\?<?[=!]|\\\\\d).)*)\1u?$/s', $first, $pattern);
        return match (true) {
            $rule === 'NotBlank' => [str_contains($type, 'array') ? 'minItems' : 'minLength' => 1],
            $rule === 'Length' => $range('Length'),
            $rule === 'Count' => $range('Items'),
            $rule === 'ArrayOf' => ['minItems' => $given(1, 'allowEmpty') ? null : 1],
            $rule === 'Enum' => self::ofChoices($given(0, 'values') ?: $given(1, 'class')::cases()),
            $rule === 'GreaterThan' => ['exclusiveMinimum' => $first],
            $rule === 'GreaterThanEqual' => ['minimum' => $first],
            $rule === 'LowerThan' => ['exclusiveMaximum' => $first],
            $rule === 'LowerThanEqual' => ['maximum' => $first],
            $rule === 'EqualTo' => ['enum' => [$first]],
            $rule === 'IsTrue', $rule === 'IsFalse' => ['enum' => [$rule === 'IsTrue']],
            $rule === 'Email' => ['pattern' => '^[^@\s]+@[^@\s]+\.[^@\s]+$'],
            $rule === 'Url' => ['pattern' => '^[A-Za-z][A-Za-z0-9+.-]*://\S+$'],
            $isPlainPattern => ['pattern' => $pattern[2]],
            default => null,
        };
    }

    /** @return non-empty-list<string> The types of an array's items, from its attributes or its `@var`. */
    private static function itemTypes(\ReflectionProperty $property): array
    {
        $isRule = fn (\ReflectionAttribute $attribute) => str_ends_with($attribute->getName(), '\ArrayOf');
        $rule = array_find($property->getAttributes(), $isRule)?->getArguments();
        $documented = Str::before(Str::after((string) $property->getDocComment(), '@var'), "\n");
        preg_match_all('/([\w\\\\]+)\[\]|(?:array|list)<(?:int,\s*)?([\w\\\\|]+)>/', $documented, $found);
        $documented = array_filter(explode('|', implode('|', [...$found[1], ...$found[2]])));
        $namespace = $property->getDeclaringClass()->getNamespaceName();
        $resolve = fn (string $type) => class_exists("$namespace\\$type") ? "$namespace\\$type" : ltrim($type, '\\');
        $types = self::attribute($property)->anyOf
            ?: (array) ($rule[0] ?? $rule['type'] ?? array_map($resolve, $documented));
        return array_values($types) ?: ['string'];
    }

    /** @return array{default?: mixed} */
    private static function default(\ReflectionProperty $property): array
    {
        $parameter = self::parameter($property);
        $hasDefault = $parameter?->isDefaultValueAvailable() ?? ($property->hasType() && $property->hasDefaultValue());
        $default = $hasDefault ? self::plain(($parameter ?? $property)->getDefaultValue()) : null;
        return $hasDefault && !is_object($default) ? ['default' => $default] : [];
    }

    private static function parameter(\ReflectionProperty $property): ?\ReflectionParameter
    {
        $constructor = [$property->class, '__construct'];
        return $property->isPromoted() ? new \ReflectionParameter($constructor, $property->name) : null;
    }

    /** @return array<string, \ReflectionProperty> */
    private static function properties(string $class): array
    {
        $public = (new \ReflectionClass($class))->getProperties(\ReflectionProperty::IS_PUBLIC);
        $ofInstances = array_filter($public, fn (\ReflectionProperty $property) => !$property->isStatic());
        return array_column($ofInstances, null, 'name');
    }

    private static function attribute(\ReflectionProperty $property): SchemaProperty
    {
        return ($property->getAttributes(SchemaProperty::class)[0] ?? null)?->newInstance() ?? new SchemaProperty();
    }

    private static function ofChoices(array $choices): array
    {
        $values = array_map(self::plain(...), array_values($choices));
        return ['type' => self::TYPES[get_debug_type($values[0] ?? '')], 'enum' => $values];
    }

    private static function plain(mixed $value): mixed
    {
        return $value instanceof \UnitEnum ? $value->value ?? $value->name : $value;
    }

    private static function tag(string $class): string
    {
        return strtolower(Str::afterLast($class, '\\'));
    }
}
