<?php

namespace NeuronAI\Chat\Messages;

class UserMessage
{
    use \NeuronAI\StaticConstructor;

    /** @param list<array> $attachments File entries, as the state holds them. */
    public function __construct(private readonly string $content, public readonly array $attachments = [])
    {
    }

    public function getContent(): string
    {
        return $this->content;
    }
}
