<?php

namespace NeuronAI\Exceptions;

class ToolException extends \Exception
{
}
