<?php

namespace DigitalElvis\NeuronAIStudio\Runtime;

class AgentRunResult
{
    public function __construct(
        public readonly string $content = '',
        public readonly array $toolEvents = [],
        public readonly mixed $structured = null,
    ) {
    }
}
