<?php

namespace Tenon\Studio;

/** The state as a hook gets it when the hook is a tool. */
final class ReadOnlyState extends \NeuronAI\Workflow\WorkflowState
{
    public function set(string $key, mixed $value): never
    {
        throw new \Tenon\Error('a tool cannot write the state; move this hook from tools/ to nodes/', 'denied');
    }
}
