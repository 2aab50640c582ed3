<?php

return (new Parsedown())->text('A [link](/a)');
