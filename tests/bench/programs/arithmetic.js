let sum = 0;
for (let step = 0; step < 3000000; step++) sum = (sum + step * 3) % 1000003;
return sum;
