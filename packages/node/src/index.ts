export * from '@ragtier/core';
