<?php

namespace DigitalElvis\NeuronAIStudio\Runtime\StructuredOutput;

use Tenon\Internal\Sources;
use Tenon\Laravel\Str;
use Tenon\Studio\Outline;
use Tenon\Studio\OutputSchema;

/** Finds an output class, or a JSON Schema, among the files of schemas/. Code that names this class imports them all. */
class StructuredOutputResolver
{
    /** The full name of the class. A JSON Schema keeps the name that it was asked for by. */
    public function resolve(string $reference): string
    {
        $reference = ltrim(trim($reference), '\\');
        $source = self::file($reference, 'php');
        $isNamed = fn (string $class) => Str::afterLast($class, '\\') === Str::afterLast($reference, '\\');
        $class = $source === null ? null : array_find((new Outline($source))->classes, $isNamed);
        if ($class === null && self::file($reference, 'json') === null && !class_exists($reference)) {
            throw new \InvalidArgumentException("there is no output class `$reference`; add a file for it to schemas/");
        }
        return $class ?? $reference;
    }

    /** @internal */
    public static function schema(string $reference): array|object
    {
        $class = (new self())->resolve($reference);
        $json = self::file($class, 'json');
        return $json === null ? (new OutputSchema())->of($class) : json_decode($json);
    }

    private static function file(string $class, string $extension): ?string
    {
        return Sources::$files['/project/schemas/' . Str::afterLast($class, '\\') . ".$extension"] ?? null;
    }
}
