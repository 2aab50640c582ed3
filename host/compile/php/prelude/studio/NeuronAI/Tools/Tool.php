<?php

namespace NeuronAI\Tools;

use Tenon\Studio\Property;

/** Stands in for the base class of Neuron's tools. A subclass has `__invoke`, or sets a callable. */
class Tool
{
    use \NeuronAI\StaticConstructor;

    protected string $name;
    protected ?string $description = null;
    /** @var list<Property> */
    protected array $properties = [];
    /** Tenon limits an agent's rounds of tool calls instead, with `tool_max_runs`. */
    protected ?int $maxRuns = null;
    private ?\Closure $callable = null;

    public function __construct(string $name, ?string $description = null, array $properties = [])
    {
        [$this->name, $this->description, $this->properties] = [$name, $description, $properties];
    }

    public function getName(): string
    {
        return $this->name;
    }

    public function getDescription(): ?string
    {
        return $this->description;
    }

    public function addProperty(Property $property): static
    {
        $this->properties[] = $property;
        return $this;
    }

    /** @return list<Property> */
    public function getProperties(): array
    {
        return $this->properties = $this->properties ?: $this->properties();
    }

    public function setCallable(callable $callback): static
    {
        $this->callable = $callback(...);
        return $this;
    }

    public function setMaxRuns(int $tries): static
    {
        $this->maxRuns = $tries;
        return $this;
    }

    /** @internal */
    final public function tenonCallable(): ?\Closure
    {
        return $this->callable ?? (is_callable($this) ? $this->__invoke(...) : null);
    }

    /** @return list<Property> */
    protected function properties(): array
    {
        return [];
    }
}
