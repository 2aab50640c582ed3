<?php

declare(strict_types=1);

namespace Tenon\Internal;

use Tenon\File;
use Tenon\InvalidInput;
use Tenon\Schema;
use Tenon\Studio\Outline;

/** The JSON Schema of a PHP type, and how to read a value that the host has checked against it. */
final class Shape
{
    private const SCALARS = ['string' => 'string', 'bool' => 'boolean', 'null' => 'null'];

    /** @param array<string, mixed> $schema */
    private function __construct(public readonly array $schema, private readonly ?\Closure $reader = null)
    {
    }

    public function read(mixed $value): mixed
    {
        return $this->reader ? ($this->reader)($value) : $value;
    }

    /**
     * An object with a property for each parameter. `read` gives the named arguments.
     *
     * @param list<string> $outer The classes that hold this one.
     */
    public static function ofParameters(\ReflectionFunctionAbstract $function, array $outer = []): self
    {
        $tags = (new DocComment($function->getDocComment()))->parameters;
        [$shapes, $properties, $required, $nulls] = [[], [], [], []];
        foreach ($function->getParameters() as $parameter) {
            if ($parameter->isVariadic()) {
                continue;
            }
            $name = $parameter->name;
            $shapes[$name] = self::ofParameter($parameter, $tags[$name]['type'] ?? '', $outer);
            $schema = $shapes[$name]->schema + array_filter(['description' => $tags[$name]['description'] ?? '']);
            if ($parameter->isDefaultValueAvailable()) {
                $default = $parameter->getDefaultValue();
                $isPlain = is_scalar($default) || $default instanceof \UnitEnum || (is_array($default) && $default);
                $schema += $isPlain ? ['default' => $default] : [];
            } elseif ($parameter->allowsNull() && isset($schema['anyOf'])) {
                $nulls[$name] = null;
            } else {
                $required[] = $name;
            }
            foreach ($parameter->getAttributes(Schema::class) as $attribute) {
                $schema = $attribute->newInstance()->keywords + $schema;
            }
            $properties[$name] = (object) $schema;
        }
        $read = static function (array $value) use ($shapes, $nulls, $function): array {
            foreach (array_intersect_key($shapes, $value) as $name => $shape) {
                $value[$name] = $shape->read($value[$name]);
            }
            return ($function->isVariadic() ? $value : array_intersect_key($value, $shapes)) + $nulls;
        };
        $schema = ['type' => 'object', 'properties' => (object) $properties];
        return new self($schema + array_filter(['required' => $required]), $read);
    }

    private static function ofParameter(\ReflectionParameter $parameter, string $documented, array $outer): self
    {
        $type = $parameter->getType();
        $names = explode('|', str_replace('?', 'null|', (string) ($type ?? 'mixed')));
        $documented = preg_replace('/^\?|^null\||\|null$/', '', $documented);
        $file = (string) $parameter->getDeclaringFunction()->getFileName();
        $members = [];
        foreach ($names as $name) {
            $members[] = $name === 'array' ? self::ofArray($documented, $file, $outer) : self::of($name, $outer);
        }
        if (count($members) === 1) {
            return $members[0];
        }
        $read = static function (mixed $value) use ($members): mixed {
            $member = array_find($members, static fn (self $member): bool => $member->fits($value));
            return $member ? $member->read($value) : $value;
        };
        return new self(['anyOf' => array_column($members, 'schema')], $read);
    }

    /** PHP's `array` is a list or a map, and only a doc comment says which, and of what. */
    private static function ofArray(string $documented, string $file, array $outer): self
    {
        if (!preg_match('/^(?|(?:list|array)<(?:(int|string),\s*)?(.+)>|()(.+)\[\])$/', $documented, $parts)) {
            return new self(['type' => ['array', 'object']]);
        }
        [, $key, $name] = $parts;
        $item = match (true) {
            in_array($name, ['string', 'int', 'float', 'bool'], true) => self::of($name, $outer),
            (bool) preg_match('/^(list|array)\b|\[\]$/', $name) => self::ofArray($name, $file, $outer),
            $name === 'mixed' || !preg_match('/^[\w\\\\]+$/', $name) => self::of('mixed', $outer),
            default => self::of(self::className($name, $file), $outer),
        };
        [$type, $keyword] = $key === 'string' ? ['object', 'additionalProperties'] : ['array', 'items'];
        $read = $item->reader ? static fn (array $value): array => array_map($item->reader, $value) : null;
        return new self(['type' => $type] + array_filter([$keyword => $item->schema]), $read);
    }

    /** Reflection knows nothing of a file's `use` statements, which a doc comment relies on. */
    private static function className(string $name, string $file): string
    {
        static $outlines = [];
        $class = ($outlines[$file] ??= new Outline(Sources::$files[$file] ?? ''))->resolve($name);
        return class_exists($class) || interface_exists($class)
            ? $class
            : throw new \TypeError("there is no class `$class`, which a doc comment names; import it with `use`");
    }

    private static function of(string $type, array $outer): self
    {
        return match (true) {
            $type === 'mixed' => new self([]),
            isset(self::SCALARS[$type]) => new self(['type' => self::SCALARS[$type]]),
            $type === 'int' => new self(['type' => 'integer'], self::integer(...)),
            $type === 'float' => new self(['type' => 'number'], self::float(...)),
            $type === File::class => new self(['type' => 'object', 'format' => 'file'], File::read(...)),
            is_a($type, \DateTimeInterface::class, true) => self::ofTime($type),
            enum_exists($type) => self::ofEnum($type),
            default => self::ofClass($type, $outer),
        };
    }

    /** JSON does not tell 2 from 2.0. */
    private static function integer(int|float|\BcMath\Number $value): int
    {
        $integer = is_object($value) ? (int) (string) $value : (int) $value;
        $fits = $value == $integer && (!is_float($value) || abs($value) < PHP_INT_MAX);
        return $fits ? $integer : throw new InvalidInput("$value does not fit in an integer of 64 bits");
    }

    private static function float(int|float|\BcMath\Number $value): float
    {
        return is_object($value) ? (float) (string) $value : $value;
    }

    private static function ofTime(string $class): self
    {
        $class = $class === \DateTimeInterface::class ? \DateTimeImmutable::class : $class;
        return new self(['type' => 'string', 'format' => 'date-time'], static function (string $text) use ($class) {
            $parsed = date_parse($text);
            if ($parsed['error_count'] || $parsed['warning_count'] || $parsed['year'] === false) {
                throw new InvalidInput("`$text` is not a time; write it as in 2030-01-31T09:00:00Z");
            }
            return new $class($text);
        });
    }

    private static function ofEnum(string $enum): self
    {
        $values = array_map(static fn (\UnitEnum $case) => $case->value ?? $case->name, $enum::cases());
        $schema = ['type' => is_int($values[0] ?? '') ? 'integer' : 'string', 'enum' => $values];
        $cases = array_combine($values, $enum::cases());
        return new self($schema, static fn (mixed $value): \UnitEnum => $cases[(string) $value]);
    }

    private static function ofClass(string $class, array $outer): self
    {
        if ($class === 'self' || in_array($class, $outer, true)) {
            throw new \TypeError("$class holds itself; use `array` for the inner one");
        }
        $constructor = class_exists($class) ? (new \ReflectionClass($class))->getConstructor() : null;
        if (!$constructor?->isUserDefined()) {
            $remedy = "use JSON's own types, an enum, or a class with a constructor";
            throw new \TypeError("$class has no JSON Schema; $remedy");
        }
        $fields = self::ofParameters($constructor, [...$outer, $class]);
        return new self($fields->schema, static fn (array $value): object => new $class(...$fields->read($value)));
    }

    /** Tells the members of a union apart: by type, by choices, and by the properties that an object needs. */
    private function fits(mixed $value): bool
    {
        $types = match (get_debug_type($value)) {
            'int' => ['integer', 'number'],
            'float', \BcMath\Number::class => ['number'],
            'array' => $value ? [array_is_list($value) ? 'array' : 'object'] : ['array', 'object'],
            default => [self::SCALARS[get_debug_type($value)]],
        };
        return array_intersect($types, (array) $this->schema['type'])
            && in_array($value, $this->schema['enum'] ?? [$value], true)
            && array_all($this->schema['required'] ?? [], static fn ($name) => array_key_exists($name, $value));
    }
}
