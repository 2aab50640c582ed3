<?php

namespace Tenon\Studio;

use DigitalElvis\NeuronAIStudio\Runtime\GraphContext;
use DigitalElvis\NeuronAIStudio\Runtime\NodeExecutors\NodeExecutor;
use DigitalElvis\NeuronAIStudio\Runtime\NodeExecutors\NodeExecutorInterface;
use DigitalElvis\NeuronAIStudio\Runtime\StateTemplateInterpolator;
use DigitalElvis\NeuronAIStudio\Runtime\Tools\ToolContext;
use NeuronAI\Tools\Tool;
use Tenon\Context;
use Tenon\Error;
use Tenon\Internal\Guest;
use Tenon\InvalidInput;
use Tenon\Native;

/** The class of a file that has no statements, and how to call it as Studio does. */
final class ClassSource
{
    /** When a file has several classes, the kind that comes first here is the one that the file is for. */
    private const KINDS = ['tool', 'executor', 'hook', 'output', 'other'];

    public readonly string $kind;

    private function __construct(public readonly \ReflectionClass $class)
    {
        $this->kind = match (true) {
            $class->isEnum() => 'output',
            !$class->isInstantiable() => 'other',
            $class->isSubclassOf(Tool::class) => 'tool',
            $class->isSubclassOf(NodeExecutor::class), $class->isSubclassOf(NodeExecutorInterface::class) => 'executor',
            $class->hasMethod('__invoke') => 'hook',
            $class->isSubclassOf(\Throwable::class) => 'other',
            $class->getProperties(\ReflectionProperty::IS_PUBLIC) !== [] => 'output',
            default => 'other',
        };
    }

    /** Declares the classes of a file, and chooses one. Within a kind, it is the one that the others mention least. */
    public static function load(Outline $outline): self
    {
        Native\execute(Native\compile($outline->code, Guest::$file));
        $lines = preg_split('/\r\n?|\n/', $outline->code);
        $sources = array_map(fn (string $name) => new self(new \ReflectionClass($name)), $outline->classes);
        $rank = function (self $source) use ($lines): array {
            $before = array_slice($lines, 0, $source->class->getStartLine() - 1);
            $others = [...$before, ...array_slice($lines, $source->class->getEndLine())];
            $mentions = count(preg_grep("/\\b{$source->class->getShortName()}\\b/", $others));
            return [array_search($source->kind, self::KINDS, true), $mentions];
        };
        usort($sources, fn (self $one, self $other) => $rank($one) <=> $rank($other));
        return $sources[0];
    }

    /** The host's `PhpClass`. */
    public function describe(OutputSchema $schemas): array
    {
        $described = ['name' => $this->class->name, 'kind' => $this->kind];
        if ($this->kind !== 'tool') {
            return $described + ['schema' => $this->kind === 'output' ? $schemas->of($this->class->name) : null];
        }
        $tool = self::make($this->class);
        self::callable($tool);
        return $described + [
            'tool_name' => $tool->getName(),
            'description' => $tool->getDescription(),
            'schema' => Property::objectSchema($tool->getProperties()),
        ];
    }

    /** The host has checked that the kind suits a tool, or a node. */
    public function call(array $input, string $name, bool $isNode): mixed
    {
        return $isNode ? $this->runNode($input, $name) : $this->callTool($input);
    }

    private function callTool(array $input): mixed
    {
        $tool = self::make($this->class);
        if (!$tool instanceof Tool) {
            return $tool(new ReadOnlyState($input));
        }
        if (method_exists($tool, 'setToolContext')) {
            $tool->setToolContext(new ToolContext());
        }
        foreach ($tool->getProperties() as $property) {
            if (isset($input[$property->getName()])) {
                $input[$property->getName()] = $property->cast($input[$property->getName()]);
            }
        }
        // Unlike a direct call, this converts a scalar to its parameter's type even in a file with `strict_types`.
        $function = new \ReflectionFunction(self::callable($tool));
        return $function->invokeArgs(self::arguments($function, $input));
    }

    private function runNode(array $data, string $type): mixed
    {
        StateTemplateInterpolator::$rendered = $data;
        [$node, $state] = [self::make($this->class), new RunState()];
        if ($this->kind === 'hook') {
            $state->set($data['output_key'] ?? 'invoke_result', $node($state));
            return null;
        }
        $config = $node instanceof NodeExecutorInterface
            ? ['id' => (new Context())->nodeId, 'type' => $type, 'data' => $data]
            : $data;
        $result = $node->execute($config, $state, new GraphContext());
        return is_array($result) ? $result['handle'] ?? null : $result;
    }

    private static function callable(Tool $tool): \Closure
    {
        return $tool->tenonCallable() ?? throw new Error('the tool ' . $tool::class . ' has no method `__invoke`');
    }

    /** A field that is absent takes its parameter's default, or else null. */
    private static function arguments(\ReflectionFunction $function, array $input): array
    {
        $arguments = $function->isVariadic() ? $input : [];
        foreach ($function->getParameters() as $parameter) {
            $name = $parameter->name;
            if (isset($input[$name]) || (!$parameter->isOptional() && $parameter->allowsNull())) {
                $arguments[$name] = $input[$name] ?? null;
            } elseif (!$parameter->isOptional()) {
                $declared = "{$parameter->getType()} \$$name";
                throw new InvalidInput("give `$name`, because the tool's `$declared` has no default");
            }
        }
        return $arguments;
    }

    /**
     * Like Laravel's container, this makes each class that a constructor takes.
     *
     * @param list<string> $outer The classes that are waiting for this one.
     */
    private static function make(\ReflectionClass $class, array $outer = []): object
    {
        [$arguments, $outer[]] = [[], $class->name];
        foreach ($class->getConstructor()?->getParameters() ?? [] as $parameter) {
            $type = $parameter->getType();
            $isClass = $type instanceof \ReflectionNamedType && !$type->isBuiltin();
            if ($isClass && (!$parameter->isOptional() || class_exists($type->getName()))) {
                $needed = new \ReflectionClass($type->getName());
                if ($needed->isInstantiable() && !in_array($needed->name, $outer, true)) {
                    $arguments[$parameter->name] = self::make($needed, $outer);
                    continue;
                }
            }
            if (!$parameter->isOptional()) {
                $remedy = 'give it a default, or a concrete class';
                throw new Error("nothing supplies `$type \$$parameter->name` to $class->name; $remedy");
            }
        }
        return $class->newInstanceArgs($arguments);
    }
}
