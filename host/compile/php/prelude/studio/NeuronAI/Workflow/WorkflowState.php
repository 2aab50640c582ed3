<?php

namespace NeuronAI\Workflow;

/** Stands in for Neuron's state. This one lives in memory; a node gets the run's own, as a subclass. */
class WorkflowState
{
    public function __construct(protected array $data = [])
    {
    }

    public function get(string $key, mixed $default = null): mixed
    {
        return $this->data[$key] ?? $default;
    }

    public function has(string $key): bool
    {
        return array_key_exists($key, $this->data);
    }

    public function set(string $key, mixed $value): void
    {
        $this->data[$key] = $value;
    }

    /** A run's state cannot lose a key, so its value becomes null. */
    public function delete(string $key): void
    {
        $this->set($key, null);
    }

    public function all(): array
    {
        return $this->data;
    }

    public function only(array $keys): array
    {
        return array_intersect_key($this->all(), array_flip($keys));
    }

    public function except(string ...$keys): array
    {
        return array_diff_key($this->all(), array_flip($keys));
    }
}
