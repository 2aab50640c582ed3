<?php

namespace Tenon\Studio;

use Tenon\State;

/** The run's state, in the shape that Studio's executors and hooks expect. */
final class RunState extends \NeuronAI\Workflow\WorkflowState
{
    public function get(string $key, mixed $default = null): mixed
    {
        return $key === '' ? $default : (new State())->get($key) ?? $default;
    }

    public function has(string $key): bool
    {
        return $key !== '' && (new State())->has($key);
    }

    public function set(string $key, mixed $value): void
    {
        (new State())->set($key, $value);
    }

    public function all(): array
    {
        return (new State())->all();
    }
}
