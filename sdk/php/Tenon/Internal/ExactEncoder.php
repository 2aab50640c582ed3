<?php

declare(strict_types=1);

namespace Tenon\Internal;

use Tenon\Json;

use function Tenon\Native\array_id;

/** Slower than `json_encode`, but it knows more types, and says where a value is that cannot cross. */
final class ExactEncoder
{
    private const MAX_DEPTH = 512;

    /** @var list<int|string> */
    private array $path = [];

    public static function encode(mixed $value): string
    {
        return (new self())->value($value, 0);
    }

    private function value(mixed $value, int $depth): string
    {
        if ($depth > self::MAX_DEPTH) {
            $this->path = array_slice($this->path, 0, 4);
            $this->fail('a value holds itself, or is nested more than ' . self::MAX_DEPTH . ' deep');
        }
        if (is_array($value)) {
            $isList = array_is_list($value)
                && !(ExactDecoder::$objects && isset(ExactDecoder::$objects[array_id($value)]));
            return $this->members($value, $isList, $depth);
        }
        return is_object($value) ? $this->object($value, $depth) : $this->scalar($value);
    }

    private function scalar(mixed $value): string
    {
        $json = json_encode($value, Json::FLAGS);
        return $json !== false ? $json : $this->fail(match (true) {
            is_string($value) => 'a string is not valid UTF-8; cut text with mb_substr, '
                . 'and put bytes in base64_encode($bytes) or new Tenon\File($bytes, $name)',
            is_float($value) => var_export($value, true)
                . ' is not JSON; check the arithmetic that gave it, or write null',
            default => 'a resource is not JSON; read it with stream_get_contents',
        });
    }

    private function object(object $value, int $depth): string
    {
        if ($value instanceof \BcMath\Number) {
            return ExactDecoder::$spellings[$value] ?? (string) $value;
        }
        if ($value instanceof \JsonSerializable && ($plain = $value->jsonSerialize()) !== $value) {
            return $this->value($plain, $depth + 1);
        }
        if ($value instanceof \UnitEnum) {
            return $this->scalar($value instanceof \BackedEnum ? $value->value : $value->name);
        }
        if ($value instanceof \DateTimeInterface) {
            $fraction = $value->format('u') === '000000' ? '' : '.u';
            return $this->scalar($value->format("Y-m-d\\TH:i:s{$fraction}P"));
        }
        if ($value instanceof \DateTimeZone) {
            return $this->scalar($value->getName());
        }
        $fields = get_object_vars($value);
        if ($fields || $value instanceof \stdClass) {
            return $this->members($fields, false, $depth);
        }
        if ($value instanceof \Traversable) {
            return $this->value(self::collect($value), $depth + 1);
        }
        if ($value instanceof \Stringable && !$value instanceof \Throwable) {
            return $this->scalar((string) $value);
        }
        $this->fail($value instanceof \Closure
            ? 'a Closure is not JSON; call it, and use its result'
            : 'the class ' . get_debug_type($value) . ' has no public properties, so it is not JSON; '
                . 'use an array, or implement JsonSerializable');
    }

    /** `yield from` repeats integer keys, so only string keys are kept. */
    private static function collect(\Traversable $items): array
    {
        if ($items instanceof \ArrayObject || $items instanceof \ArrayIterator) {
            return $items->getArrayCopy();
        }
        $collected = [];
        foreach ($items as $key => $item) {
            if (is_string($key)) {
                $collected[$key] = $item;
            } else {
                $collected[] = $item;
            }
        }
        return $collected;
    }

    private function members(array $members, bool $isList, int $depth): string
    {
        $parts = [];
        foreach ($members as $key => $member) {
            $name = $isList ? '' : $this->scalar((string) $key) . ':';
            $this->path[] = $key;
            $parts[] = $name . $this->value($member, $depth + 1);
            array_pop($this->path);
        }
        return $isList ? '[' . implode(',', $parts) . ']' : '{' . implode(',', $parts) . '}';
    }

    private function fail(string $reason): never
    {
        throw new \JsonException($reason . ($this->path ? ' (at `' . implode('.', $this->path) . '`)' : ''));
    }
}
