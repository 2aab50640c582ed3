<?php

namespace DigitalElvis\NeuronAIStudio\Runtime;

use NeuronAI\Chat\Messages\UserMessage;

class MessageFactory
{
    public function userMessage(string $message, array $attachments = []): UserMessage
    {
        return new UserMessage($message, array_values($attachments));
    }
}
