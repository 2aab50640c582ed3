<?php

namespace Tenon\Studio;

use DigitalElvis\NeuronAIStudio\Runtime\Tools\InteractsWithToolContext;
use Tenon\Native;

/** Runs an `invoke_body`, in which it is `$this`. Studio makes that body a method, with a typed parameter for each field. */
final class BuilderTool
{
    use InteractsWithToolContext;

    /** Whether `$input` is all the fields, as Studio's guide has it, and not a field of that name. */
    private readonly bool $inputIsAll;

    /**
     * @param int $script The compiled `$code`.
     * @param array<string, array{type?: mixed}> $schemas The schema of each field.
     */
    public function __construct(private readonly int $script, private readonly array $schemas, string $code)
    {
        $this->inputIsAll = !isset($schemas['input']) || preg_match('/\$input\[\s*[\'"]input[\'"]/', $code) === 1;
    }

    /** @param array<string, mixed> $input */
    public function call(array $input): mixed
    {
        foreach ($this->schemas as $name => $schema) {
            $GLOBALS[$name] = Property::typed($input[$name] ?? null, $schema['type'] ?? null);
        }
        if ($this->inputIsAll) {
            $GLOBALS['input'] = $input;
        }
        return Native\execute($this->script, $this);
    }
}
