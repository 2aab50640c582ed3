<?php

namespace DigitalElvis\NeuronAIStudio\Runtime\Tools;

/** The state, as a tool may read it. */
final class ToolContext extends \Tenon\Context
{
    public function isEmpty(): bool
    {
        return $this->all() === [];
    }
}
