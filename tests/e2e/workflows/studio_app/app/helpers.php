<?php

if (! function_exists('euros')) {
    function euros(float $amount): string
    {
        return number_format($amount, 2).' EUR';
    }
}
